"""All that `askllm pair status` tells of a project."""

import msgspec

from askllm.core.errors import AskError
from askllm.core.json_fields import as_json
from askllm.pair import consent, pause
from askllm.pair.history import FAILED, Record, records_of
from askllm.pair.ledger import Ledger
from askllm.pair.project import Project
from askllm.pair.records import read_json, timestamp
from askllm.pair.review import environment, find_reviewer
from askllm.pair.scope import Scope
from askllm.pair.session import sessions_of
from askllm.pair.settings import OPTIONS
from askllm.pair.wake import broker_wish
from askllm.providers.warmth import WARM
from askllm.service.service import open_service
from askllm.system.decoding import convert_to

_RECENT = 5


class LastHook(msgspec.Struct, frozen=True):
    event: str
    at: str


class Paused(msgspec.Struct, frozen=True, rename="camel"):
    kind: str
    at: str
    until: str | None
    reason: str
    reset_hint: str


class OpenFinding(msgspec.Struct, frozen=True):
    hash: str
    severity: str
    file: str
    text: str


class Status(msgspec.Struct, kw_only=True, rename="camel"):
    root: str
    state: str = "active"  # or "paused", "needs-consent", "disabled"
    objection: str = ""  # why consent is needed
    remedy: str = ""
    reviewer: str
    settings: dict[str, object]  # by the marker's keys
    rules: dict[str, int] = {}  # patterns in `include` and `ignore`
    warnings: list[str]
    last_hook: LastHook | None = None
    pause: Paused | None = None
    waiting: list[str] = []
    recent: list[Record] = []
    latest_failure: Record | None = None
    open_findings: list[OpenFinding] = []
    spent: dict[str, int] = {}


async def status_of(project: Project, host: str = "") -> Status:
    """Calls no model."""
    settings = project.settings
    status = Status(
        root=str(project.root),
        objection=consent.objection(project, explicit_only=host == "pi"),
        reviewer=settings.reviewer,
        settings={one.key: getattr(settings, one.field) for one in OPTIONS if one.key},
        warnings=list(settings.warnings),
    )
    status.settings["blockOn"] = "HIGH" if settings.block_on else "off"
    try:
        scope = Scope(project)
        status.rules = {
            "include": len(scope.include.patterns),
            "ignore": len(scope.ignore.patterns),
        }
        status.warnings += scope.warnings
        await _add_reviewer(status, project, host)
    except (AskError, OSError) as error:
        status.warnings.append(f"Reviews will fail: {error}")
    if status.objection:  # until it is met, the state may be a clone's forgery
        status.remedy = consent.remedy(project)
    else:
        _add_state(status, project)
    states = {"disabled": settings.disabled, "needs-consent": status.objection}
    states["paused"] = status.pause is not None
    status.state = next((name for name in states if states[name]), "active")
    return status


async def _add_reviewer(status: Status, project: Project, host: str) -> None:
    async with open_service(environ=environment(project) | {WARM.name: "off"}) as service:
        # Without consent, the program that the marker names is not started.
        _, reviewer = await find_reviewer(project, service, host, probe=not status.objection)
    status.reviewer = str(reviewer.seat)
    status.settings |= {
        "model": reviewer.seat.model,
        "fallbackModel": reviewer.fallback_model,
        "reasoningEffort": reviewer.effort,
        "timeoutMs": round((reviewer.timeout or 0) * 1000),
        "broker": broker_wish(project),
    }
    if reviewer.obstacle:
        raise reviewer.obstacle


def _add_state(status: Status, project: Project) -> None:
    ledger = Ledger(project)
    status.last_hook = convert_to(LastHook, read_json(project.state / "last-hook.json"))
    if (now := pause.current(project)) and not pause.expiry(now):
        until = timestamp(now.until) if now.until else None
        status.pause = Paused(now.kind, timestamp(now.at), until, now.reason, now.reset_hint)
    owed = (edit.file for session in sessions_of(project) for edit in session.edits())
    status.waiting = sorted({project.relative(file) for file in owed})
    reviews = [record for record in records_of(project) if record.is_review]
    status.recent = reviews[-_RECENT:]
    status.latest_failure = next((one for one in reversed(reviews) if one.verdict in FAILED), None)
    status.open_findings = [
        OpenFinding(finding.hash, finding.severity, entry.path, finding.text)
        for entry, finding in ledger.open_findings()
    ]
    status.spent = as_json(ledger.spent())
