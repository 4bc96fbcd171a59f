"""Completion scripts, which hold all that they offer, so that a Tab starts no Python.

cyclopts' own know no providers or paths, and lose their place at a prompt's word such as "review".
"""
