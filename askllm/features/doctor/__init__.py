"""Finding out what is set up and what stands in the way, by probes that run at once."""
