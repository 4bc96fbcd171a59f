"""Independent answers to one topic, each tied to the model that gave it."""
