"""How many tokens the embedded model takes, read from its files without loading it."""

import contextlib
import json
from collections.abc import Mapping
from pathlib import Path

from askllm.system.user_folders import home_folder

# For a model that is not downloaded yet. It is also the most that is used: a CPU needs many
# minutes to read a prompt of this length.
_USUAL = 32_768


def window_of(model: str, environ: Mapping[str, str]) -> int:
    caches = Path(environ.get("XDG_CACHE_HOME") or Path(home_folder(environ), ".cache"))
    hub = Path(environ.get("HF_HOME") or caches / "huggingface", "hub")
    cached = Path(environ.get("HF_HUB_CACHE") or hub, f"models--{model.replace('/', '--')}")
    with contextlib.suppress(OSError, ValueError):
        for config in (Path(model, "config.json"), *cached.glob("snapshots/*/config.json")):
            with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
                return min(_USUAL, int(json.loads(config.read_bytes())["max_position_embeddings"]))
    return _USUAL
