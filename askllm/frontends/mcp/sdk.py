"""Loading only the part of the MCP SDK that a server on stdio runs.

The `__init__` of `mcp` and of `mcp.server` re-export the SDK's client, its HTTP library, its
high-level server and its cryptography, none of which askllm ever calls.
"""

import importlib
import importlib.util
import sys
from typing import Any

_PACKAGES = ("mcp", "mcp.server")
_USED = ("mcp.server.lowlevel", "mcp.server.stdio")


def load() -> None:
    if "mcp" in sys.modules:
        return
    try:
        for name in _PACKAGES:
            _defer(name)
        for name in _USED:
            importlib.import_module(name)
    except (ImportError, AttributeError):  # a later release may load only in its own order
        for name in [name for name in sys.modules if name.partition(".")[0] == "mcp"]:
            del sys.modules[name]


def _defer(name: str) -> None:
    """The package's modules can be imported, and its `__init__` runs once a name of it is used."""
    spec = importlib.util.find_spec(name)
    if not (spec and (loader := spec.loader)):
        raise ImportError(name)
    package = sys.modules[name] = importlib.util.module_from_spec(spec)

    def complete(attribute: str) -> Any:
        del vars(package)["__getattr__"]
        loader.exec_module(package)
        return getattr(package, attribute)

    vars(package)["__getattr__"] = complete
    parent, _, child = name.rpartition(".")
    if parent:
        setattr(sys.modules[parent], child, package)
