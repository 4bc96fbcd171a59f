"""The models that each provider has."""
