import pytest

from askllm.providers.local.provider import Local
from tests.providers.faults import routes
from tests.providers.faults.faulty_http import FaultyModels


@pytest.fixture
def mock():
    with FaultyModels() as server:
        yield server


@pytest.fixture
def world(world, monkeypatch):
    monkeypatch.setattr(Local, "is_offered", lambda self: True)  # its engine has a stand-in
    routes.install(world)
    return world
