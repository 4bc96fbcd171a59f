"""The user's config.toml: saved defaults and added providers."""
