"""What `setup` has a host pass on to askllm."""

from askllm.core.settings import Settings
from askllm.service.forwarding import needed_variables


def test_a_providers_settings_and_cloud_credentials_are_named(tmp_path):
    needed = needed_variables(Settings({"HOME": str(tmp_path)}))
    assert set(needed.names) >= {
        "OLLAMA_CONTEXT_LENGTH",
        "AWS_ROLE_ARN",
        "AWS_WEB_IDENTITY_TOKEN_FILE",
        "AWS_CONTAINER_CREDENTIALS_FULL_URI",
        "ASK_CODEX_REASONING_EFFORT",
        "ASK_ANTIGRAVITY_ALLOW_UNISOLATED",
    }
