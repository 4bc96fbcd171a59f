"""The commands, grouped by what they are about. `app.COMMANDS` lists them."""
