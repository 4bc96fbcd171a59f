"""Renewing a ChatGPT login before a turn, where nothing can interrupt it.

A refresh token works once. Codex dies on SIGTERM without saving the next, so cancelling a turn that
has just spent it would sign the user out. And Codex processes that start together all spend it.
"""

import base64
import contextlib
import hashlib
import time

import trio

from askllm.core.errors import AskError
from askllm.core.settings import Settings
from askllm.providers.codex.config import UserConfig
from askllm.system.decoding import ANY_JSON, decode_as
from askllm.system.folders import make_private, state_folder
from askllm.system.locks import try_lock
from askllm.system.process import Command, capture

_DUE_SECONDS = 300  # Codex renews a token this long before it expires
_RENEWAL_SECONDS = 20


def may_be_due(config: UserConfig) -> bool:
    if not config.signs_in_to_openai:
        return False
    if not config.login_file:
        return True  # only Codex can look into the keyring
    with contextlib.suppress(OSError, ValueError, IndexError):
        match decode_as(ANY_JSON, config.login_file.read_bytes()):
            case {"tokens": {"access_token": str(token)}}:
                match decode_as(ANY_JSON, base64.urlsafe_b64decode(token.split(".")[1] + "==")):
                    case {"exp": int(expiry) | float(expiry)}:
                        return expiry - time.time() <= _DUE_SECONDS
    return False


async def renew(config: UserConfig, command: Command, settings: Settings) -> None:
    """Run `command`, which renews the login, unless another call has. The turn reports failures."""
    name = hashlib.sha256(bytes(config.home)).hexdigest()[:20]
    with contextlib.suppress(AskError, OSError), trio.move_on_after(_RENEWAL_SECONDS):
        path = make_private(state_folder(settings)) / f"codex-login-{name}.lock"
        while not (lock := try_lock(path)):  # noqa: ASYNC110
            await trio.sleep(0.05)
        try:
            if may_be_due(config):
                await capture(command, _RENEWAL_SECONDS)
        finally:
            lock.release(remove=True)
