"""One question to one provider, or the next turn of a conversation."""
