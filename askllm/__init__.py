"""Code reviews and second opinions from other models, through your CLIs or an API key.

    async with askllm.connect() as llm:
        answer = await llm.ask("Is this lock needed?", provider="codex")

That runs under Trio. `askllm.sync` has the same for scripts and notebooks, and `askllm.aio` for
asyncio.

Names load on first use, so that importing the package costs a hook or `--help` nothing.
"""

__version__ = "0.1.0"

TYPE_CHECKING = False  # `typing` itself takes milliseconds to import
if TYPE_CHECKING:
    from askllm import aio as aio
    from askllm import sync as sync
    from askllm._api import *  # noqa: F403
else:

    def __getattr__(name):
        # `from askllm import submodule` asks here first, and must not load the whole API.
        from importlib import import_module, util

        if name in ("aio", "sync"):
            return import_module(f"askllm.{name}")
        if name == "__all__" or not (name.startswith("_") or util.find_spec(f"askllm.{name}")):
            api = import_module("askllm._api")
            if name == "__all__" or name in api.__all__:
                return getattr(api, name)
        raise AttributeError(f"module 'askllm' has no attribute {name!r}")

    def __dir__():
        return ["__version__", "aio", "sync", *__getattr__("__all__")]
