"""Gemini CLI with its own tools off.

It reports no list of its tools. So two things turn them off, either of which is enough: a policy,
and the settings of the folder where it starts. A session shows whether it took those settings.
"""

import json
import zlib
from pathlib import Path
from typing import Any

from askllm.core.errors import AskError
from askllm.core.reader import SERVER, TOOLS
from askllm.providers.acp import Agent
from askllm.providers.acp_reader import folder_beside, not_held
from askllm.providers.gemini.config import Configuration

ENVIRONMENT = {
    "GEMINI_CLI_TRUST_WORKSPACE": "true",  # only then does it take settings and MCP servers
    "GEMINI_CLI_IDE_WORKSPACE_PATH": "",  # or it loads the project that an editor has open
}

_SETTINGS = {
    "tools": {"core": [], "discoveryCommand": ""},
    # With no marker, it does not climb to the top of a repository in search of GEMINI.md.
    "context": {"memoryBoundaryMarkers": [], "includeDirectoryTree": False},
    "mcpServers": {SERVER: {}},  # in place of a user's own of that name, which it would start
    "general": {"plan": {"enabled": False}, "checkpointing": {"enabled": False}},
    "experimental": {"enableAgents": False, "autoMemory": False},
    "skills": {"enabled": False},
    "ide": {"enabled": False},
}
_OUR_CALLS = tuple(f"mcp_{SERVER}_{tool.name}__" for tool in TOOLS)  # how a call's id begins


def folder_for(empty: Path, own: Configuration) -> Path:
    """One for each way to sign in, since a kept process reads its settings again and again."""
    auth = {"security": {"auth": {"selectedType": own.sign_in}}} if own.sign_in else {}
    dotenv = "# Gemini CLI looks no further than this file.\n"
    if own.cloud_shell_project:
        dotenv += f"GOOGLE_CLOUD_PROJECT={own.cloud_shell_project}\n"
    choice = f"{own.sign_in}{own.cloud_shell_project}"
    files = {".gemini/settings.json": json.dumps(_SETTINGS | auth), ".gemini/.env": dotenv}
    return folder_beside(empty, f"gemini-{zlib.crc32(choice.encode()):08x}", files)


def check_session(opened: Any) -> None:
    match opened:
        case {"modes": {"availableModes": list(modes)}}:
            if any(isinstance(mode, dict) and mode.get("id") == "plan" for mode in modes):
                raise not_held("Gemini CLI ignored the settings that askllm gave it")


class HeldAgent(Agent):
    def _trespass(self, session_id: str, update: Any) -> AskError | None:
        """It announces only the tools that it has, and each before it runs."""
        match update:
            case {"sessionUpdate": "tool_call", "toolCallId": str(call)}:
                if not call.startswith(_OUR_CALLS):
                    return not_held(f"it ran {call.partition('__')[0][:80]}")
        return None
