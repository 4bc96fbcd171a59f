"""A hook's message: it goes to its project's supervisor, which the first such message starts."""

from pathlib import Path

import trio

from askllm.frontends.broker.callers import Visit
from askllm.pair.supervisor import Message, Supervisor

_supervisors = trio.lowlevel.RunVar[dict[Path, Supervisor]]("supervisors")


async def serve(visit: Visit) -> None:
    """A project's first visit lasts as long as its supervisor, and so keeps the daemon alive."""
    await visit.stream.aclose()
    assert visit.folder
    message = Message(visit.more["session"], visit.more["hurry"], visit.environ)
    _supervisors.set(supervisors := _supervisors.get({}))
    if supervisor := supervisors.get(visit.folder):
        supervisor.tell(message)
        return
    supervisor = Supervisor(str(visit.folder), visit.backends.open_service, visit.life.retiring)
    supervisors[visit.folder] = supervisor
    try:
        supervisor.tell(message)
        await supervisor.run()
    finally:
        del supervisors[visit.folder]
