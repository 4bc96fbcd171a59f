"""Edits that a model proposes. They are compared with the files, and never applied."""
