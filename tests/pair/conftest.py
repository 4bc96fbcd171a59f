import contextlib

import psutil
import pytest

from tests.context.project import Project
from tests.pair.host import Host, careful_reviewer


@pytest.fixture
def host(world, mock):
    mock.script = careful_reviewer
    host = Host(world)
    yield host
    for daemon in host.daemons():
        with contextlib.suppress(psutil.Error):
            daemon.terminate()


@pytest.fixture
def ready_daemon(world):
    """A fork, where it is not the point that a hook starts the daemon."""
    with world.broker(pairing_alone=True):
        yield


@pytest.fixture
def repository(world):
    repository = Project(world)
    repository.commit()
    return repository
