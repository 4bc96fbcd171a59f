"""The commands, grouped by what they are about. `app.COMMANDS` lists them.

Whatever loads Trio is imported inside the functions, so that a command's `--help` is quick.
"""
