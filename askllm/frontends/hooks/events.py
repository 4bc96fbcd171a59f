"""What each event does in the projects that it concerns, and what its hook prints.

A host shows `systemMessage` to its user, and the rest to its model.
"""

import contextlib
import os
import time
from collections.abc import Callable, Sequence

from askllm.core.errors import AskError
from askllm.core.text import decode, inert, well_formed
from askllm.frontends.hooks.entry import Event
from askllm.pair import consent, marker, pause
from askllm.pair.project import Project, is_skipped
from askllm.pair.records import h16, timestamp, write_json
from askllm.pair.session import Session, Verdict, close_abandoned, landmark
from askllm.pair.turn_end import CATCH_UP_SECONDS, catch_up, objections
from askllm.pair.wake import LONGEST_WAIT, take_leave, wait_until, wake

Output = dict[str, object]

_SEARCHED_BYTES = 2**21
_RESUMED = "codex-pair has ended its automatic pause, and reviews edits again."
_MOST_BLOCKS = 3  # in one turn, so that a finding that the host cannot fix does not trap it
_MOST_VERDICTS = 8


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
        project.write_log(level="warning", reason=warning)
    return [f"codex-pair: {warning}" for warning in warnings]


def _post_tool_use(event: Event, sessions: list[Session]) -> Output:
    (session,) = sessions
    project = session.project
    with contextlib.suppress(OSError):  # without it, hooks still find the project that they run in
        marker.register_root(event.session, str(project.root), project.name)
    if pause.lift_if_over(project):
        session.post(Verdict(_RESUMED))
    if is_skipped(project.relative(event.file)):
        pass
    elif pause.current(project):
        about = {"tool": event.tool, "file": event.file, "source": event.host or None}
        project.write_log(verdict="skipped", reason="pairing is paused", **about)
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
            wake(session)  # in case the daemon has died
    if event.host:
        return {}
    return to_model(event.name, joined(_drained(sessions)))


def _session_start(event: Event, sessions: list[Session]) -> Output:
    news = []
    for session in sessions:
        project = session.project
        close_abandoned(project)
        marker.forget_old_roots(project.settings.session_ttl_ms / 1000)
        if pause.lift_if_over(project):
            news.append(_RESUMED)
        elif paused := pause.current(project):
            news.append(paused.describe())
    return to_user(*news) | ({} if event.host else to_model(event.name, plain(*news)))


def _session_end(event: Event, sessions: list[Session]) -> Output:
    for session in sessions:
        session.close()
        take_leave(session)
    marker.forget_roots(event.session)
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


def _stop(event: Event, sessions: list[Session]) -> Output:
    """Catch up, wait for reviews where that is wanted, and apply the gate.

    Anything but `systemMessage` makes the host ask its model again, so only findings are given so.
    """
    gated = [one for one in sessions if one.project.settings.block_on and not event.host]
    if event.is_repeat:
        sessions = gated
    elif event.is_first:
        for session in gated:
            session.set_blocks(0)
    started = time.monotonic()
    for session in sessions:
        _finish_reviews(event, session, session in gated, started)
    if event.host:
        return {}
    unsettled = [text for session in gated for text in objections(session)]
    if unsettled and _may_block(gated):
        return {"decision": "block", "reason": plain(joined(_drained(sessions)), *unsettled)}
    verdicts = _drained(sessions)
    if unsettled:
        held = f"codex-pair held this turn {_MOST_BLOCKS} times, and lets it end unsettled."
        return to_user(joined(verdicts), held, *unsettled)
    if not any(verdict.findings for verdict in verdicts):
        return to_user(joined(verdicts))
    if event.is_repeat:  # the model has had its extra turn, so these wait for the next prompt
        for verdict in verdicts:
            sessions[0].post(verdict)
        return {}
    return to_user(joined(verdicts)) | to_model(event.name, joined(verdicts))


def _finish_reviews(event: Event, session: Session, is_gated: bool, started: float) -> None:
    project, caught = session.project, []
    pause.lift_if_over(project)
    if project.settings.catch_up_on_stop and not pause.current(project):
        try:
            caught = catch_up(session, event.host)
        except (AskError, OSError) as error:
            session.post(Verdict(f"codex-pair could not review changes made by commands: {error}"))
    spent = time.monotonic() - started
    if is_gated:
        wait_until(session, lambda: not session.edits(), LONGEST_WAIT - spent, hurry=True)
    elif caught and not event.host:
        seconds = CATCH_UP_SECONDS - spent
        wait_until(session, lambda: not any(map(session.edit, caught)), seconds, hurry=True)
    elif session.edits():
        wake(session, hurry=True)  # the turn is over, so its files have settled


def _may_block(gated: list[Session]) -> bool:
    count = max(session.blocks() for session in gated)
    if count >= _MOST_BLOCKS:
        return False
    for session in gated:
        session.set_blocks(count + 1)  # before blocking: a count that cannot be kept raises
    return True


def _drained(sessions: list[Session]) -> list[Verdict]:
    return [verdict for session in sessions for verdict in session.drain()]


_HANDLERS: dict[str, Callable[[Event, list[Session]], Output]] = {
    "PostToolUse": _post_tool_use,
    "UserPromptSubmit": _user_prompt_submit,
    "Stop": _stop,
    "SessionStart": _session_start,
    "SessionEnd": _session_end,
    "Wait": _wait,
}


def joined(verdicts: Sequence[Verdict]) -> str:
    ordered = sorted(verdicts, key=_rank)
    texts = [verdict.message for verdict in ordered[:_MOST_VERDICTS]]
    if rest := len(ordered) - len(texts):
        texts.append(f"codex-pair: {rest} more; `askllm pair status` lists all open findings.")
    return "\n\n".join(texts)


def _rank(verdict: Verdict) -> tuple[bool, bool, bool]:
    """Notices, findings, failures, and last the clean ones, so that it is they that are cut."""
    return bool(verdict.file), not verdict.findings, verdict.message.startswith("codex-pair OK")


def to_user(*texts: str) -> Output:
    text = plain(*texts)
    return {"systemMessage": text} if text else {}


def to_model(event: str, text: str) -> Output:
    context = {"hookEventName": event, "additionalContext": plain(text)}
    return {"hookSpecificOutput": context} if text else {}


def plain(*texts: str) -> str:
    return inert(well_formed("\n\n".join(filter(None, texts))))
