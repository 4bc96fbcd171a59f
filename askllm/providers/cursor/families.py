"""Until features/doctor/run.py imports core.models."""

from askllm.core.models import provider_of as family_of

__all__ = ["family_of"]
