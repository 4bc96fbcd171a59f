import pytest

from tests.mock.vendors import Vendors
from tests.support.logins import install_as_users_do


@pytest.fixture
def vendors(world):
    """OpenAI and Anthropic, with their CLIs installed. `mock` then plays a company's gateway."""
    with Vendors(world.home) as vendors:
        install_as_users_do(world, vendors)
        world.env["ASK_LLM_WARM"] = "off"
        yield vendors


@pytest.fixture
def login_shell(world):
    """Variables for a login shell that alone has `print-token`, which echoes its argument."""
    helper = world.write(world.home / "sdk/print-token", '#!/bin/sh\necho "$1"\n')
    helper.chmod(0o755)
    shell = world.script("shell", f'#!/bin/sh\nPATH={helper.parent} exec /bin/sh -c "$4"\n')
    return {"ASK_LLM_PATH": "", "SHELL": str(shell)}
