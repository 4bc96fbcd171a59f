"""What a broker says of itself: never a variable, a prompt or a command's arguments.

`askllm broker status` of any build reads this, so fields may be added but not changed.
"""

import os
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from askllm import __version__
from askllm.core.job import Job
from askllm.frontends.broker.callers import Visit
from askllm.service.sharing import Backends


def of_broker(
    visits: Sequence[Visit],
    backends: Backends,
    *,
    uptime: float,
    calls: int,
    is_for_pairing: bool,
    is_leaving: bool,
) -> dict[str, Any]:
    shared = backends.open.values()
    workers = [worker.statistics() for one in shared for worker in one.router.workers.values()]
    return {
        "pid": os.getpid(),
        "version": __version__,
        "uptime_seconds": int(uptime),
        "calls": calls,
        "running": sum(worker.running for worker in workers),
        "waiting": sum(worker.waiting for worker in workers),
        "pairing_alone": is_for_pairing,
        "leaving": is_leaving,
        "identities": len(shared),
        "callers": [_caller(visit) for visit in visits if visit.role != "pair"],
        "paired": sorted({str(visit.folder) for visit in visits if visit.role == "pair"}),
        "jobs": [_job(running.job) for one in shared for running in one.jobs.values()],
    }


def _caller(visit: Visit) -> dict[str, Any]:
    return {
        "pid": visit.pid,
        "folder": str(visit.folder) if visit.folder else None,
        "role": visit.role,
        "name": next((one.host for one in visit.services if one.host), visit.more.get("command")),
    }


def _job(job: Job) -> dict[str, Any]:
    return {
        "id": job.id,
        "kind": job.kind,
        "project": str(job.project),
        "seats": list(map(str, job.seats)),
        "seconds": int((datetime.now(UTC) - job.started_at).total_seconds()),
    }
