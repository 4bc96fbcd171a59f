"""A checked review by several models. Start at `run.py`."""
