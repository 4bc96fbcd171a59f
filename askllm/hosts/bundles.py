"""The Claude Code plugin and the Pi package, which bring skills and pairing with the tools.

Each host installs its own, by its own commands. Its files are only read here.
"""

import contextlib
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

from attrs import frozen

from askllm.core.errors import RefusedError
from askllm.hosts.document import Document
from askllm.hosts.installation import MARKETPLACE_FOLDER, PLUGIN_FOLDER, same_file
from askllm.hosts.table import Places
from askllm.system.user_folders import with_home

Arguments = tuple[str, ...]

_MARKETPLACE = "ask-llm-plugins"
_PLUGIN = f"ask-llm@{_MARKETPLACE}"
_EARLIER_PACKAGE = re.compile(r"npm:@ask-llm/plugin(@.*)?|.*[/\\]askllm[/\\]hosts[/\\]plugin[/\\]?")


@frozen(kw_only=True)
class Bundle:
    noun: Literal["plugin", "package"]
    state: Literal["absent", "ours", "earlier", "disabled"]
    settings: Document  # which the commands rewrite
    install: tuple[Arguments, ...]
    uninstall: tuple[Arguments, ...]  # takes out whatever `state` describes


def _claude_plugin(places: Places) -> Bundle:
    folder = Path(places.claude_folder)
    settings = Document.read(folder / "settings.json")
    known = Document.read(folder / "plugins/known_marketplaces.json").table(_MARKETPLACE)
    listed = Document.read(folder / "plugins/installed_plugins.json").table("plugins").get(_PLUGIN)
    copies = [copy for copy in _objects(listed) if copy.get("scope") == "user"]
    source = str(known.get("installLocation", ""))
    is_our_source = same_file(source, MARKETPLACE_FOLDER)
    state: Literal["absent", "ours", "earlier", "disabled"] = "absent"
    if copies:
        # Installed from a clone or a git URL, it is as much ours as from this folder.
        is_ours = is_our_source or (os.path.isdir(source) and _serves_askllm(copies[0]))
        is_enabled = settings.table("enabledPlugins").get(_PLUGIN)
        state = "earlier" if not is_ours else "ours" if is_enabled else "disabled"
    uninstall: list[Arguments] = [("plugin", "uninstall", _PLUGIN)] if copies else []
    if is_our_source:
        uninstall.append(("plugin", "marketplace", "remove", _MARKETPLACE))
    add = ("plugin", "marketplace", "add", str(MARKETPLACE_FOLDER))
    return Bundle(
        noun="plugin",
        state=state,
        settings=settings,
        install=(add, ("plugin", "install", _PLUGIN)),
        uninstall=tuple(uninstall),
    )


def _serves_askllm(copy: dict[str, Any]) -> bool:
    """The Node reference's plugin has the same name, but brings a server named `codex`."""
    with contextlib.suppress(RefusedError):
        servers = Document.read(Path(str(copy.get("installPath")), ".mcp.json"))
        return "ask-llm" in servers.table("mcpServers")
    return False


def _pi_package(places: Places) -> Bundle:
    settings = Document.read(Path(places.pi_folder, "settings.json"))
    listed = settings.content.get("packages", [])
    if not isinstance(listed, list):
        raise RefusedError(f'in {settings.path}, "packages" is not a list')
    sources = [str(item.get("source") if isinstance(item, dict) else item) for item in listed]
    # Pi saves a folder relative to its settings, but reads an argument relative to where it runs.
    sources = [
        source if source.startswith("npm:") else os.path.normpath(settings.path.parent / source)
        for source in (with_home(places.environ, source) for source in sources)
    ]
    ours = [source for source in sources if same_file(source, PLUGIN_FOLDER)]
    earlier = list(filter(_EARLIER_PACKAGE.fullmatch, sources))
    return Bundle(
        noun="package",
        state="ours" if ours else "earlier" if earlier else "absent",
        settings=settings,
        install=(("install", str(PLUGIN_FOLDER)),),
        uninstall=tuple(("remove", source) for source in ours or earlier),
    )


def _objects(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


READERS: dict[str, Callable[[Places], Bundle]] = {"claude": _claude_plugin, "pi": _pi_package}
