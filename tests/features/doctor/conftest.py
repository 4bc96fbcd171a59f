import sys

import pytest

from askllm.features.doctor import probe
from tests.support.no_local import without_local


@pytest.fixture(autouse=True)
def plain_machine(world, monkeypatch):
    """No keys, no embedded model, no ASK_LLM_PATH, and probes that a busy machine cannot miss."""
    without_local(world)
    monkeypatch.setitem(sys.modules, "mistralrs", None)
    monkeypatch.setattr(probe, "SECONDS", 100)
    world.env = {name: text for name, text in world.env.items() if not name.endswith("_API_KEY")}
    del world.env["ASK_LLM_PATH"]
    world.env["SHELL"] = str(world.script("login-shell", '#!/bin/sh\nexec /bin/sh -c "$4"\n'))
