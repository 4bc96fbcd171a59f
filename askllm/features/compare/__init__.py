"""One prompt to several providers at once."""
