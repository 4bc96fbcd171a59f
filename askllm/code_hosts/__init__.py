"""Where pull requests live. Each host is one `CodeHost`, listed in `registry.py`."""
