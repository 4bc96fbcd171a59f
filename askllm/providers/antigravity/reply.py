"""What a finished agy run printed."""

import contextlib
import json
import re
from typing import Any

import msgspec

from askllm.core import errors
from askllm.core.text import inert
from askllm.providers import events
from askllm.providers.failures import classify, ended_early
from askllm.providers.usage import tokens
from askllm.system.decoding import convert_to, decode_as
from askllm.system.process import Output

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
        error = _failure(envelope, lines, output.status, stderr)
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
    with contextlib.suppress(ValueError, RecursionError):  # 1.1.8 leaves line breaks unescaped
        if (envelope := convert_to(_Envelope, json.loads(stdout, strict=False))) is not None:
            return envelope
    # Early releases print the bare answer whatever format is asked for.
    return _Envelope() if stdout.startswith(("{", "[")) else _Envelope(response=stdout)


def _denied_actions(envelope: _Envelope) -> list[str]:
    actions = envelope.denied_actions or ()
    return [str(item.get("action", item) if isinstance(item, dict) else item) for item in actions]


def _hinted_cut_off(envelope: _Envelope, stderr: str) -> events.Finished | None:
    if _TIMED_OUT.search(stderr):
        return _OUT_OF_TIME
    return _CUT_OFF["truncated"] if envelope.truncated or _TRUNCATED.search(stderr) else None


def _failure(envelope: _Envelope, lines: list[str], status: int, stderr: str) -> errors.AskError:
    reports = [line.removeprefix(_ERROR_MARK) for line in lines if line.startswith(_ERROR_MARK)]
    report = (decode_as(_FAILURE, reports[-1].encode()) if reports else None) or _Failure()
    detail = report.short_error or str(envelope.error or "")
    if _UNKNOWN_MODEL.search(detail or stderr):
        return errors.ModelError(detail or stderr)
    if detail or report.status:
        return classify(": ".join(filter(None, (report.status, detail))), report.http_status)
    if "flag provided but not defined" in stderr:  # Go's words, followed by pages of usage
        return errors.NotInstalledError(stderr.partition("\n")[0], "Run `agy update`.")
    return ended_early("agy", status, stderr or envelope.response or "")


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
