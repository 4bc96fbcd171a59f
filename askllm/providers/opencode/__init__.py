"""opencode, over ACP."""
