"""`askllm completion`"""

import os
from typing import Literal

from askllm.frontends.cli import output


def completion(shell: Literal["bash", "zsh", "fish"], /) -> int:
    """Print a script that makes your shell complete askllm's commands.

    Save it where your shell looks, and again after an upgrade or after adding a provider.

    Parameters
    ----------
    shell
        The shell to write it for.
    """
    from askllm.frontends.cli.app import build_app
    from askllm.frontends.cli.completion.scripts import script_for
    from askllm.frontends.cli.completion.table import commands_of
    from askllm.service.backend import seat_names
    from askllm.service.config.file import load_settings

    seats = seat_names(load_settings(os.environ))
    output.print_text(script_for(shell, commands_of(build_app(), seats)))
    return 0
