"""The machine protocol: one typed request in, one typed result out."""
