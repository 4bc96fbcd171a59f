"""The broker's process, once its socket has been claimed for it."""

import gc
import sys
from pathlib import Path

from askllm.frontends.broker.sources import Sources
from askllm.system import daemon


def main() -> int:
    claim, sources = daemon.inherited(), Sources(Path(__file__).parents[2])
    sys.meta_path.insert(0, sources)
    gc.disable()  # what imports make lives for ever
    from askllm.frontends.broker.server import run

    gc.freeze()
    gc.enable()
    status = run(claim, sources)
    gc.freeze()
    return status


if __name__ == "__main__":
    sys.exit(main())
