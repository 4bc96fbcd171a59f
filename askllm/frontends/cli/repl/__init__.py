"""The interactive prompt."""

HISTORY_FILE = "repl-history"  # in the state folder
