"""The arguments and input of a headless agy run, and what it prints."""

import json
import math
import re
from typing import Any

import msgspec
from attrs import frozen

from askllm.core import errors
from askllm.core.text import inert
from askllm.providers import events
from askllm.providers.events import tokens
from askllm.providers.failures import classify, ended_early
from askllm.system.decoding import decode_as
from askllm.system.process import Output
from askllm.system.windows_programs import longest_argument

# Earlier releases take no rules against writing, and 1.5.7 and 1.5.8 approve their own tools.
OLDEST = "1.5.9"
_VERSION = re.compile(r"\d{1,9}\.\d{1,9}\.\d{1,9}(?:-[0-9A-Za-z][0-9A-Za-z.-]*)?")
_ARGUMENT_BYTES = longest_argument()
# agy drops whatever follows the first 192,000 bytes of a message, and still reports success.
PROMPT_BYTES = 190_000

# Coming first, it also keeps a prompt from being read as a flag or a slash command.
_NOTE = (
    "You are asked for analysis only. Change no file and run no command. "
    "Leave files that hold secrets, such as .env and keys, unread."
)
_DENY_OVERLAY = {"agentMode": "", "permissions": {"deny": ["write_file(*)", "command(*)"]}}
_TIER = re.compile(r"-(?:low|medium|x?high)$|\((?:low|medium|x?high|thinking)\)$", re.IGNORECASE)


@frozen(kw_only=True)
class Request:
    prompt: str
    model: str | None
    effort: str | None
    folders: tuple[str, ...]
    seconds: int
    sandbox: bool


def command_line(request: Request) -> tuple[list[str], bytes]:
    """The arguments, and what goes to stdin."""
    prompt = f"{_NOTE}\n\n{request.prompt}"
    argv, stdin = ["-p", prompt, "--output-format", "json"], b""
    if len(prompt.encode()) > _ARGUMENT_BYTES or "\0" in prompt:
        argv = ["--input-format", "stream-json", "--output-format", "stream-json"]
        event = {"event": "user", "message": {"content": prompt}}
        stdin = json.dumps(event, ensure_ascii=False).encode() + b"\n"
    for folder in request.folders:
        argv += ["--add-dir", folder]
    if request.model:
        argv += ["--model", request.model]
    if request.effort:
        argv += ["--effort", request.effort]
    argv += ["--print-timeout", f"{request.seconds}s", "--disable-slash-commands"]
    if request.sandbox:
        argv.append("--sandbox")
    argv += ["--settings", json.dumps(_DENY_OVERLAY, separators=(",", ":"))]
    return argv, stdin


def print_timeout(time_limit: float, margin: int) -> int:
    """A little under our own limit, so that agy can hand over what it has so far."""
    seconds = math.ceil(min(time_limit, 86_400))
    return seconds - margin if seconds > margin + 1 else max(1, seconds)


def holds_tier(model: str | None) -> bool:
    """agy rejects `--effort` beside such a name."""
    return bool(model and _TIER.search(model))


def version_in(output: str) -> str | None:
    found = _VERSION.search(output)
    return found[0] if found else None


def is_too_old(version: str) -> bool:
    def rank(version: str) -> tuple[list[int], bool]:
        numbers, _, pre_release = version.partition("-")
        return list(map(int, numbers.split("."))), not pre_release

    return rank(version) < rank(OLDEST)


_OUT_OF_TIME = events.Finished("agy reached its time limit", timed_out=True)
_CUT_OFF = {
    "print_timeout": _OUT_OF_TIME,
    "timeout": _OUT_OF_TIME,
    "interrupted": events.Finished("agy was interrupted"),
    "canceled": events.Finished("agy was interrupted"),
    "partial": events.Finished("agy marked it as partial"),
    "truncated": events.Finished("agy marked it as truncated"),
}
_TIMED_OUT = re.compile(r"print.timeout|timed out|timeout expired", re.IGNORECASE)
_TRUNCATED = re.compile(r"truncat(?:ed|ion)", re.IGNORECASE)
_UNKNOWN_MODEL = re.compile(r"invalid model selection|not recognized as a known model")
# Electron and Chromium, as in "[4711:0612/101500.123:WARNING:gpu_init.cc(42)] ...".
_SHELL_NOISE = re.compile(r"\[[\d:/.]+:(?:INFO|WARNING|ERROR):.*?\]|\(electron\)", re.IGNORECASE)
_LISTED_MODEL = re.compile(r"^([a-z0-9][\w.]*-[\w.-]+)(?:\t| {2}|$)", re.MULTILINE)
_ERROR_MARK = "AGY_ERROR:"
_COUNTS = ("input_tokens", "output_tokens", "cache_read_tokens", "thinking_tokens")
_FATAL = (errors.QuotaError, errors.OverloadedError, errors.ModelError)  # another model may do
_SIGNED_OUT = re.compile(r"unauthenticated|not (?:logged|signed) in", re.IGNORECASE)


class _Envelope(msgspec.Struct):
    status: str = ""
    response: str | None = None
    error: Any = None
    finished_reason: str | None = None
    truncated: bool = False
    denied_actions: list[Any] | None = None
    usage: Any = None


class _StreamedEnvelope(msgspec.Struct):
    result: _Envelope


class _Failure(msgspec.Struct):
    """Leaves out `error_id`, in which any digits can turn up."""

    status: str = ""
    short_error: str = ""
    http_status: int | None = None


_ENVELOPE = msgspec.json.Decoder(_Envelope)
_STREAMED = msgspec.json.Decoder(_StreamedEnvelope)
_FAILURE = msgspec.json.Decoder(_Failure)


def parse(output: Output) -> list[events.Event]:
    """Neither exit 0 nor SUCCESS proves a whole answer, and a cut-off one may come with exit 3."""
    lines = [line for line in output.stderr.splitlines() if not _SHELL_NOISE.match(line)]
    stderr = "\n".join(line for line in lines if not line.startswith(_ERROR_MARK)).strip()
    envelope = _envelope(output)
    text = (envelope.response or "").rstrip()
    denied = _denied_actions(envelope)
    status, reason = envelope.status.lower(), envelope.finished_reason or ""
    failed = output.status or status not in ("success", "") or reason == "error"
    cut_off = _CUT_OFF.get(reason) or _CUT_OFF.get(status)
    if not cut_off and ("[agy] print timeout" in stderr or not failed):
        cut_off = _hinted_cut_off(envelope, stderr)

    if failed and not cut_off:
        error = _failure(envelope, lines, output, stderr)
        # One failed tool call, or a stream that it recovered, marks a run that went on to answer.
        is_fatal = isinstance(error, _FATAL) or _SIGNED_OUT.search(error.cause)
        if output.status or not (text and envelope.error) or is_fatal:
            return [events.Failed(error)]
        cut_off = events.Finished(f"agy reported an error beside it ({error.cause})")
    if not text:
        return [events.Failed(_silence(cut_off, denied, stderr))]
    found: list[events.Event] = [events.WholeText(text)]
    if envelope.usage:
        found.append(tokens(envelope.usage, *_COUNTS))
    if denied:
        found.append(events.Notice(f"agy denied {len(denied)} action(s): {', '.join(denied)}"))
    return [*found, cut_off or events.Finished()]


def is_last(line: bytes) -> bool:
    """Whether this line of stdout says how the run ended."""
    streamed = decode_as(_STREAMED, line)
    envelope = streamed.result if streamed else decode_as(_ENVELOPE, line)
    return bool(envelope and envelope.status and envelope.response is not None)


def model_ids(listing: str) -> list[str]:
    """Each line is an id and a label, and a spinner may have drawn on the first."""
    return list(dict.fromkeys(_LISTED_MODEL.findall(inert(listing.replace("\r", "\n")))))


def _envelope(output: Output) -> _Envelope:
    stdout = output.stdout.lstrip("\ufeff").strip()
    last_line = stdout.rpartition("\n")[2].encode()
    if streamed := decode_as(_STREAMED, last_line):
        return streamed.result
    for candidate in (stdout.encode(), last_line):
        if (envelope := decode_as(_ENVELOPE, candidate)) and (envelope.status or envelope.response):
            return envelope
    return _Envelope()


def _denied_actions(envelope: _Envelope) -> list[str]:
    actions = envelope.denied_actions or ()
    return [str(item.get("action", item) if isinstance(item, dict) else item) for item in actions]


def _hinted_cut_off(envelope: _Envelope, stderr: str) -> events.Finished | None:
    if _TIMED_OUT.search(stderr):
        return _OUT_OF_TIME
    return _CUT_OFF["truncated"] if envelope.truncated or _TRUNCATED.search(stderr) else None


def _failure(envelope: _Envelope, lines: list[str], output: Output, stderr: str) -> errors.AskError:
    reports = [line.removeprefix(_ERROR_MARK) for line in lines if line.startswith(_ERROR_MARK)]
    report = (decode_as(_FAILURE, reports[-1].encode()) if reports else None) or _Failure()
    detail = report.short_error or str(envelope.error or "")
    if _UNKNOWN_MODEL.search(detail or stderr):
        return errors.ModelError(detail or stderr)
    if detail or report.status:
        return classify(": ".join(filter(None, (report.status, detail))), report.http_status)
    if "flag provided but not defined" in stderr:  # Go's words, followed by pages of usage
        return errors.NotInstalledError(stderr.partition("\n")[0], "Run `agy update`.")
    return ended_early("agy", output.status, stderr or envelope.response or output.stdout)


def _silence(ending: events.Finished | None, denied: list[str], stderr: str) -> errors.AskError:
    if ending and ending.timed_out:
        return errors.TimedOutError(f"{ending.cut_off} before it answered")
    if denied or "auto-denied" in stderr:
        return errors.RefusedError(
            f"agy gave no answer after it was denied a tool: {stderr or ', '.join(denied)}",
            "Ask something that reading files can answer.",
        )
    why = ending.cut_off if ending else stderr
    return errors.BadOutputError(
        f"agy printed no answer{f': {why}' if why else ''}",
        "Run `agy` to see if you are signed in.",
    )
