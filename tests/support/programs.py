"""Finding the real programs that `make tools` installs."""

import os
import shutil
from pathlib import Path

import pytest

from tests.support import quick

ROOT = Path(__file__).parents[2]
TOOLS = ROOT / ".tools"
MODEL = TOOLS / "models" / "smollm2"
NEWEST = TOOLS / "newest"  # the releases that `make drift` tries in place of the pinned ones

# The PATH that pytest was started with; `isolate` then replaces the real one.
OUTER_PATH = os.environ.get("TESTS_OUTER_PATH") or os.environ["PATH"]
# Only ever the pinned copies of these, never one that the developer has installed.
VENDOR_PROGRAMS = {
    "codex",
    "claude",
    "gemini",
    "grok",
    "agy",
    "agent",
    "cursor-agent",
    "copilot",
    "opencode",
    "pi",
}

_SYSTEM_PROGRAMS = {"node": "the vendors' CLIs", "bwrap": "Grok's sandbox", "ollama": "Ollama"}
_SYSTEM_PROGRAMS |= dict.fromkeys(("gh", "actionlint", "shellcheck"), "GitHub's programs")
_SYSTEM_PROGRAMS |= dict.fromkeys(("bash", "zsh", "fish"), "the shells")
_WITH_NPM = "install Node 20 and npm, then run `make tools`"
HOW_TO_GET = {
    "the vendors' CLIs": _WITH_NPM,
    "the Node reference": _WITH_NPM,
    "the SARIF schema": _WITH_NPM,
    "GitHub's schema": _WITH_NPM,
    "GitHub's programs": "install gh, actionlint and shellcheck, or run `.ci/run`",
    "the shells": "install bash, zsh and fish, or run `.ci/run`",
    "Grok's sandbox": "install bubblewrap",
    "Pi": "run `.ci/run`, which installs Node 22 with micromamba",
    "Ollama": "install Ollama, then run `make tools` where huggingface.co can be reached",
    "the embedded model": "run `make tools` where huggingface.co can be reached",
    "the embedded engine": "use a machine for which PyPI has a build of mistralrs",
    "certificates": "install openssl",
    "full and read-only disks": "use Linux, with unshare, mount and user namespaces",
}


def find(name):
    folders = [*sorted(TOOLS.glob("*/node_modules/.bin")), TOOLS / "ollama" / "bin"]
    folders += [TOOLS / "github-cli" / "bin", TOOLS / "shells" / "bin"]
    if os.environ.get("TESTS_NEWEST"):
        folders[:0] = NEWEST.glob("*/node_modules/.bin")
    pinned = shutil.which(name, path=os.pathsep.join(map(str, folders)))
    return pinned or (None if name in VENDOR_PROGRAMS else shutil.which(name, path=OUTER_PATH))


def skip(group):
    """The reason names the group and the remedy, and the run ends by counting each reason."""
    pytest.skip(f"{group}: {HOW_TO_GET[group]}")


def need(name):
    """Every test of a real program comes through here, which puts it in its group."""
    quick.leave(quick.REAL_PROGRAMS)
    if name in _SYSTEM_PROGRAMS:
        return find(name) or skip(_SYSTEM_PROGRAMS[name])
    group = "the vendors' CLIs" if name in VENDOR_PROGRAMS else "the Node reference"
    return (find("node") and find(name)) or skip(group)


def need_node22():
    """Kept off every PATH, so that the other programs are tested on the machine's own Node."""
    quick.leave(quick.REAL_PROGRAMS)
    node = TOOLS / "node22" / "bin" / "node"
    return str(node) if node.exists() else skip("Pi")


def mirror_system_programs(folder):
    """Fill `folder` with links to the system's programs, less any provider or host."""
    folder.mkdir(exist_ok=True)
    found = {path.name: path for name in ("/bin", "/usr/bin") for path in Path(name).iterdir()}
    found |= {name: path for name in ("node", "git", "bwrap") if (path := find(name))}
    for name in found.keys() - VENDOR_PROGRAMS - {"ollama", "gh"}:
        (folder / name).symlink_to(found[name])
    return folder
