"""The broker: the whole service as one process, for all of a user's windows and terminals."""
