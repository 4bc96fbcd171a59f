"""What each event does in the projects that it concerns, and what its hook prints.

A host shows `systemMessage` to its user, and the rest to its model.
"""

import contextlib
import os
import time
from collections.abc import Callable, Sequence

from askllm.core.errors import AskError
from askllm.core.text import decode, inert, well_formed
from askllm.frontends.hooks.payloads import Event
from askllm.pair import consent, marker, pause, prompts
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
_MOST_PASSAGES = 20
_ONCE = "Check each finding against the code. Fix it, or say why it stays, and end your turn."


def respond(event: Event, roots: dict[str, list[str]]) -> Output:
    """`roots` has the files that were edited in each."""
    sessions, notices = [], []
    for project in (Project(root, os.environ) for root in roots):
        session = Session(project, h16(event.session))
        if event.name == "SessionEnd":  # whatever has become of the consent: it holds prompts
            sessions += [session] if session.is_open() and not consent.link_in(project) else []
        elif project.settings.disabled:
            continue
        elif not (objection := consent.objection(project, explicit_only=event.is_pi)):
            sessions.append(session)
        elif event.name != "Wait" and consent.is_news(project, objection):
            remedy = consent.remedy(project)
            notices.append(f"codex-pair sends nothing from {project.root}: {objection}. {remedy}")
    if event.name not in ("SessionEnd", "Wait"):
        notices += (warning for session in sessions for warning in _arrive(event, session))
    if event.name == "PostToolUse":
        output = _post_tool_use(event, {one: roots[str(one.project.root)] for one in sessions})
    else:
        output = _HANDLERS[event.name](event, sessions) if sessions else {}
    return output | to_user(*notices, str(output.get("systemMessage", "")))


def _arrive(event: Event, session: Session) -> list[str]:
    """Open the session, and give the warnings that it has not had yet."""
    project = session.project
    session.open()
    if not session.turn_began():  # or catch-up would take all of the user's uncommitted work
        _join_turn(event, session)
    with contextlib.suppress(OSError):  # without it, hooks still find the project that they run in
        marker.register_root(event.session, str(project.root), project.name)
    write_json(project.state / "last-hook.json", {"event": event.name, "at": timestamp()})
    warnings = list(filter(session.is_news, project.settings.warnings))
    for warning in warnings:
        project.write_log(level="warning", reason=warning)
    return [f"codex-pair: {warning}" for warning in warnings]


def _join_turn(event: Event, session: Session) -> None:
    """The turn may have begun in another project, such as another worktree."""
    others = (
        Session(Project(at, os.environ), session.name) for at in marker.roots_of(event.session)
    )
    first = max(others, key=Session.turn_began, default=session)
    session.begin_turn(first.turn_began())
    prompts.inherit(session, first)


def _post_tool_use(event: Event, edited: dict[Session, list[str]]) -> Output:
    owed = {session: _record_edits(event, session, files) for session, files in edited.items()}
    give_up = time.monotonic() + LONGEST_WAIT
    for session in filter(owed.get, owed):
        if session.project.settings.debounce_ms or event.is_pi:
            wake(session)
        else:
            _await_reviews(session, owed[session], give_up - time.monotonic(), hurry=False)
    if event.is_pi or not (text := joined(_drained(list(edited)))):
        return {}
    return {"continue": True} | to_user(text) | to_model(event, text)


def _record_edits(event: Event, session: Session, files: list[str]) -> list[str]:
    """Gives those whose review is now owed."""
    project = session.project
    if pause.lift_if_over(project):
        session.post(Verdict(_RESUMED))
    files = [file for file in files if not is_skipped(project.relative(file))]
    if pause.current(project):
        for file in files:
            about = {"tool": event.tool, "file": file, "source": event.host or None}
            project.write_log(verdict="skipped", reason="pairing is paused", **about)
        return []
    for file in files:
        session.record_edit(file, event.tool, event.host, _landmarks(file, event.edits[file]))
    return files


def _await_reviews(session: Session, files: list[str], seconds: float, *, hurry: bool) -> None:
    wait_until(session, lambda: not any(map(session.edit, files)), seconds, hurry=hurry)


def _landmarks(path: str, passages: list[str]) -> tuple[str, ...]:
    """The lines that hold the start and the end of each passage that was written."""
    passages = [one.replace("\r\n", "\n").strip() for one in passages[-_MOST_PASSAGES:]]
    if not any(passages) or not os.path.isfile(path):
        return ()
    try:
        with open(path, "rb") as file:
            text = decode(file.read(_SEARCHED_BYTES)).replace("\r\n", "\n")
    except OSError:
        return ()
    found = set[str]()
    for passage in filter(None, passages):
        if (start := text.find(passage)) < 0:
            continue
        end = text.find("\n", start + len(passage))
        lines = text[text.rfind("\n", 0, start) + 1 : end if end >= 0 else None].split("\n")
        halves = (lines[: len(lines) // 2 + 1], lines[len(lines) // 2 :])
        # The longest of each half, since a short line is found all over a file.
        found |= {landmark(max(half, key=lambda line: len(line.strip()))) for half in halves}
    return tuple(found)


def _user_prompt_submit(event: Event, sessions: list[Session]) -> Output:
    if [session for session in sessions if session.is_echo(event.prompt)]:
        return {}  # the turn that was held goes on
    for session in sessions:
        session.begin_turn()
        prompts.remember(session, event.users_words())
        if session.edits():
            wake(session)  # in case the daemon has died
    if event.is_pi:
        return {}
    text = joined(_drained(sessions))
    return to_user(text) | to_model(event, text)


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
    return to_user(*news) | ({} if event.is_pi else to_model(event, plain(*news)))


def _session_end(event: Event, sessions: list[Session]) -> Output:
    for session in sessions:
        session.close()
        with contextlib.suppress(OSError):  # its marker has gone
            take_leave(session)
    marker.forget_roots(event.session)
    return {}


def _wait(event: Event, sessions: list[Session]) -> Output:
    """For a host that pushes verdicts to its model as they come."""
    verdicts = list[Verdict]()

    def has_news(session: Session) -> bool:
        is_owed = bool(session.edits())  # first: a verdict is posted before its edit is settled
        verdicts.extend(_drained(sessions))
        return bool(verdicts) or not is_owed

    busy = next((session for session in sessions if session.edits()), sessions[0])
    wait_until(busy, lambda: has_news(busy), LONGEST_WAIT, hurry=False)
    outstanding = sum(len(session.edits()) for session in sessions)
    verdicts += _drained(sessions)
    listed = [{"message": plain(one.message), "findings": one.findings} for one in verdicts]
    return {"verdicts": listed, "outstanding": outstanding}


def _stop(event: Event, sessions: list[Session]) -> Output:
    """Catch up, wait for reviews where that is wanted, and apply the gate.

    Anything but `systemMessage` makes the host ask its model again, so only findings are given so.
    """
    gated = [one for one in sessions if one.project.settings.block_on and not event.is_pi]
    if event.is_first:
        for session in filter(Session.blocks, sessions):
            session.set_blocks(0)
    is_repeat = event.is_repeat or (bool(event.host) and any(one.blocks() for one in sessions))
    if is_repeat:
        sessions = gated
    started = time.monotonic()
    for session in sessions:
        _finish_reviews(event, session, session in gated, started)
    if event.is_pi:
        return {}
    unsettled = [text for session in gated for text in objections(session)]
    if unsettled and _may_block(gated):
        return _block(event, gated, joined(_drained(sessions)), *unsettled)
    verdicts = _drained(sessions)
    if unsettled:
        held = f"codex-pair held this turn {_MOST_BLOCKS} times, and lets it end unsettled."
        return to_user(joined(verdicts), held, *unsettled)
    if not any(verdict.findings for verdict in verdicts):
        return to_user(joined(verdicts))
    if not is_repeat and not event.host:
        return to_user(joined(verdicts)) | to_model(event, joined(verdicts))
    # Only a block reaches the model of Codex or Gemini CLI now. Both show its reason to the user.
    if not is_repeat and _may_block(sessions):
        return _block(event, sessions, joined(verdicts), _ONCE)
    for verdict in verdicts:  # the model has had its extra turn, so these wait for the next prompt
        sessions[0].post(verdict)
    return {}


def _block(event: Event, sessions: list[Session], *texts: str) -> Output:
    reason = plain(*texts)
    if event.host == "gemini":
        for session in sessions:
            session.expect_echo(reason)
    return {"decision": "block", "reason": reason}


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
    elif caught and not event.is_pi:
        _await_reviews(session, caught, CATCH_UP_SECONDS - spent, hurry=True)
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


def to_model(event: Event, text: str) -> Output:
    context = {"hookEventName": event.hosts_name, "additionalContext": plain(text)}
    return {"hookSpecificOutput": context} if text else {}


def plain(*texts: str) -> str:
    return inert(well_formed("\n\n".join(filter(None, texts))))
