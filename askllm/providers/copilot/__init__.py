"""GitHub Copilot CLI, over ACP."""
