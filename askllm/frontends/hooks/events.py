"""What each event does in the projects that it concerns."""

import contextlib
import os
from collections.abc import Callable

from askllm.core.text import decode
from askllm.frontends.hooks.entry import Event
from askllm.frontends.hooks.outputs import Output, joined, plain, to_model, to_user
from askllm.pair import consent, journal, pause, registry
from askllm.pair.project import Project
from askllm.pair.records import h16, timestamp, write_json
from askllm.pair.session import Session, Verdict, close_abandoned, landmark
from askllm.pair.skips import is_skipped
from askllm.pair.wake import LONGEST_WAIT, wait_until, wake

_SEARCHED_BYTES = 2**21
_RESUMED = "codex-pair has ended its automatic pause, and reviews edits again."


def respond(event: Event, roots: list[str]) -> Output:
    sessions, notices = [], []
    for project in (Project(root, os.environ) for root in roots):
        if project.settings.disabled:
            continue
        if not (objection := consent.objection(project, explicit_only=bool(event.host))):
            sessions.append(Session(project, h16(event.session)))
        elif event.name not in ("SessionEnd", "Wait") and consent.is_news(project, objection):
            remedy = consent.remedy(project)
            notices.append(f"codex-pair sends nothing from {project.root}: {objection}. {remedy}")
    if event.name not in ("SessionEnd", "Wait"):
        notices += (warning for session in sessions for warning in _arrive(event, session))
    output = _HANDLERS[event.name](event, sessions) if sessions else {}
    return output | to_user(*notices, str(output.get("systemMessage", "")))


def _arrive(event: Event, session: Session) -> list[str]:
    """Open the session, and give the warnings that it has not had yet."""
    project = session.project
    session.open()
    if not session.turn_began():  # or catch-up would take all of the user's uncommitted work
        session.begin_turn()
    write_json(project.state / "last-hook.json", {"event": event.name, "at": timestamp()})
    warnings = list(filter(session.is_news, project.settings.warnings))
    for warning in warnings:
        journal.append(project, level="warning", reason=warning)
    return [f"codex-pair: {warning}" for warning in warnings]


def _post_tool_use(event: Event, sessions: list[Session]) -> Output:
    (session,) = sessions
    project = session.project
    with contextlib.suppress(OSError):  # without it, hooks still find the project that they run in
        registry.register(event.session, str(project.root), project.name)
    if pause.lift_if_over(project):
        session.post(Verdict(_RESUMED))
    if is_skipped(project.relative(event.file)):
        pass
    elif pause.current(project):
        about = {"tool": event.tool, "file": event.file, "source": event.host or None}
        journal.append(project, verdict="skipped", reason="pairing is paused", **about)
    else:
        session.record_edit(event.file, event.tool, event.host, _landmarks(event))
        if project.settings.debounce_ms or event.host:
            wake(session)
        else:
            wait_until(session, lambda: not session.edit(event.file), LONGEST_WAIT, hurry=False)
    if event.host or not (text := joined(session.drain())):
        return {}
    return {"continue": True} | to_user(text) | to_model(event.name, text)


def _landmarks(event: Event) -> tuple[str, ...]:
    """The lines that hold the start and the end of what was written."""
    written = [line for line in map(str.strip, event.written.split("\n")) if line]
    if not written or not os.path.isfile(event.file):
        return ()
    try:
        with open(event.file, "rb") as file:
            text = decode(file.read(_SEARCHED_BYTES)).replace("\r\n", "\n")
    except OSError:
        return ()
    start = text.find(event.written.replace("\r\n", "\n").strip())
    if start < 0:
        return ()
    end = text.find("\n", start + len(event.written.strip()))
    lines = text[text.rfind("\n", 0, start) + 1 : end if end >= 0 else None].split("\n")
    halves = (lines[: len(lines) // 2 + 1], lines[len(lines) // 2 :])
    # The longest of each half, since a short line is found all over a file.
    return tuple({landmark(max(half, key=lambda line: len(line.strip()))) for half in halves})


def _user_prompt_submit(event: Event, sessions: list[Session]) -> Output:
    for session in sessions:
        session.begin_turn()
        if session.edits():
            wake(session)  # in case its supervisor has died
    if event.host:
        return {}
    return to_model(event.name, joined([one for session in sessions for one in session.drain()]))


def _stop(event: Event, sessions: list[Session]) -> Output:
    from askllm.frontends.hooks.stop import stop

    return stop(event, sessions)


def _session_start(event: Event, sessions: list[Session]) -> Output:
    news = []
    for session in sessions:
        project = session.project
        close_abandoned(project)
        registry.forget_older(project.settings.session_ttl_ms / 1000)
        if pause.lift_if_over(project):
            news.append(_RESUMED)
        elif paused := pause.current(project):
            news.append(paused.describe())
    return to_user(*news) | ({} if event.host else to_model(event.name, plain(*news)))


def _session_end(event: Event, sessions: list[Session]) -> Output:
    for session in sessions:
        session.close()
        wake(session, start=False)
    registry.forget(event.session)
    return {}


def _wait(event: Event, sessions: list[Session]) -> Output:
    """For a host that pushes verdicts to its model as they come."""
    session, verdicts = sessions[0], list[Verdict]()

    def has_news() -> bool:
        is_owed = bool(session.edits())  # first: a verdict is posted before its edit is settled
        verdicts.extend(session.drain())
        return bool(verdicts) or not is_owed

    wait_until(session, has_news, LONGEST_WAIT, hurry=False)
    outstanding = len(session.edits())
    verdicts += session.drain()
    listed = [{"message": plain(one.message), "findings": one.findings} for one in verdicts]
    return {"verdicts": listed, "outstanding": outstanding}


_HANDLERS: dict[str, Callable[[Event, list[Session]], Output]] = {
    "PostToolUse": _post_tool_use,
    "UserPromptSubmit": _user_prompt_submit,
    "Stop": _stop,
    "SessionStart": _session_start,
    "SessionEnd": _session_end,
    "Wait": _wait,
}
