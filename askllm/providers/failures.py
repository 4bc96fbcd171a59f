"""Telling the kind of a failure from a provider's own report of it.

Pass only the report, never all of a program's output: an id or an answer may hold "429" too.
"""

import re
from typing import Any

from attrs import frozen

from askllm.core import errors
from askllm.core.errors import AskError
from askllm.core.text import shortened
from askllm.providers import events
from askllm.system.decoding import ANY_JSON, decode_as

_TELLING_CHARS = 8_000  # of a report's two ends; its middle may quote a whole prompt
_TOKEN_CAP = re.compile(r"reason: max_output_tokens|output token maximum|truncated by max_tokens")
_BY_STATUS: dict[int, type[AskError]] = {
    401: errors.AuthError,
    402: errors.QuotaError,
    429: errors.QuotaError,
    529: errors.OverloadedError,
}
# Not within an id, an address, a version or a count such as "12,429".
_STATUS = re.compile(r"(?<![\w./:-])(?<!\d,)(40[123]|429)(?![\w/-]|[.,]\d)")
_UNFIT_PROGRAM = (
    r"env: .?node.?: no such file|invalid regular expression flags"
    r"|unexpected argument '-|unknown (?:option|argument|flag)"
    r"|unrecognized subcommand|flag provided but not defined"
)
_TOO_LONG = (
    r"input_too_large|(?:prompt|input) (?:is )?too long|context.(?:length|window|size)"
    r"|maximum (?:prompt |model |allowed input )?length|input token count.{0,40} exceeds"
    r"|model token limit|reduce the length of the messages"
)
# These may mention a window too. A bare number proves nothing here: it may count tokens.
_NOT_THE_PROMPT = r"(?:status|http|error|code)\W{1,3}(?:40[123]|429)\b|quota|rate.limit|have access"
_SEND_LESS = (
    "Send less: name fewer files or a range of lines, or start a new session. "
    "Or ask a model with a larger window."
)
# Often a 403, although the login is good for other models.
_NOT_IN_PLAN = (
    r"not available (?:with|on|in|for) (?:the|your) .{0,40}\b(?:plan|subscription|deployment)"
    r"|(?:have access to|allowed to (?:access|use)) (?:the |this )?(?:requested )?model"
)
_BY_WORDS: tuple[tuple[type[AskError], str], ...] = (
    (
        errors.SessionError,
        r"no rollout found|no conversation found|invalid session identifier|no previous sessions"
        r"|is archived|archived.session",
    ),
    (
        errors.QuotaError,
        r"quota|usage.limit|rate.limit|too many requests|resource.(?:has been )?exhausted"
        r"|exhausted your capacity|spend(?:ing)? (?:cap|limit)|credit balance"
        r"|(?:out of|available|have any) credits|hit your \S+ limit|upgrade to plus"
        r"|payment required|out of usage|extra usage|usage (?:credits|allocation)"
        r"|usage.exhausted|insufficient.(?:balance|credits|funds)"
        r"|balance (?:is |has been )?(?:exhausted|depleted|too low)",
    ),
    (errors.ModelError, _NOT_IN_PLAN),
    (
        errors.AuthError,
        r"unauthori[sz]ed|unauthenticated|authentication|not (?:logged|signed) in|auth method"
        r"|(?:invalid|incorrect|missing).(?:x-)?api.key|api.key.(?:is )?(?:not valid|missing)"
        r"|api.key.(?:expired|invalid)|permission_denied|forbidden|not auth(?:orized|enticated)"
        r"|access denied|does not have access|code assist|(?:log|sign) in again"
        r"|failed to authenticate|run /login|could not be refreshed|missing environment variable"
        r"|(?:oauth|access|refresh).(?:token|session) (?:has |is |was |been )*(?:expired|revoked)"
        r"|(?:login|credentials) expired|(?:disabled|deactivated).(?:organi[sz]ation|workspace)"
        r"|(?:organi[sz]ation|account) (?:has been|is|was) (?:disabled|deactivated|suspended)"
        r"|account is on hold",
    ),
    (
        errors.ModelError,
        r"model.?not.?found|(?:unknown|invalid|unsupported).model|issue with the selected model"
        r"|\bmodels?\b.{0,160}(?:does not exist|not found|is not supported|requires a newer)"
        r"|deploymentnotfound|deployment for this resource does not exist"
        r"|model identifier is invalid",
    ),
    (
        errors.OverloadedError,
        r"overloaded|at capacity|capacity unavailable|model .{0,30}high demand",
    ),
    (
        errors.RefusedError,
        r"\bsafety\b|usage guideline|policy violation|content.(?:policy|filter)|moderation"
        r"|flagged (?:for|as)|trusted directory|untrustedworkspace",
    ),
)
_MOST_GATEWAYS = 3
_SAYS_NOTHING = ("error", "invalid_request_error", "invalid-argument", "none", "null")


def classify(words: str, status: int | None = None) -> AskError:
    """A typed error in the provider's words. `status` is the HTTP status, where one is known."""
    telling = shortened(words, _TELLING_CHARS)  # with its JSON, whose codes tell too
    words, status = _unwrapped(words.strip(), status)
    words = words or (f"HTTP status {status}" if status else "no reason was given")
    if status in _BY_STATUS:
        return _BY_STATUS[status](words)

    def says(signals: str) -> bool:
        return bool(re.search(signals, telling, re.IGNORECASE))

    if status == 413 or (says(_TOO_LONG) and status != 403 and not says(_NOT_THE_PROMPT)):
        return errors.InvalidInputError(words, _SEND_LESS)
    if status is None:
        if says(_UNFIT_PROGRAM):
            return errors.NotInstalledError(words)
        status = int(quoted[1]) if (quoted := _STATUS.search(telling)) else None
    for error_type, signals in _BY_WORDS:
        if says(signals) or _BY_STATUS.get(status or 0) is error_type:
            return error_type(words)
    if status == 403:
        return errors.AuthError(words)
    if status in (400, 422):
        return errors.InvalidInputError(words)
    return errors.UnavailableError(words)


def message_in(body: Any) -> str | None:
    """The sentence in an API's error, in any of the usual shapes."""
    match body:
        case (
            {"error": {"message": str(words)}}
            | [{"error": {"message": str(words)}}]
            | {"error": str(words)}
            | {"message": str(words)}
            | {"detail": str(words)}
        ):
            return words
    return None


def _unwrapped(words: str, status: int | None) -> tuple[str, int | None]:
    """Gemini CLI and the Grok Build CLI pass an API's error on as JSON."""
    lead, brace, rest = words.partition("{")
    if len(words) > _TELLING_CHARS:
        return words, status
    match body := decode_as(ANY_JSON, (brace + rest).encode(errors="replace")):
        case {"error": {"code": int(code)}} | {"http_status": int(code)}:
            if message := message_in(body):
                told = "" if str(code) in message else f" (HTTP {code})"
                return lead + message + told, status or code
    return words, status


def ending_for(words: str, status: int | None = None) -> events.Failed | events.Finished:
    """How a turn ends that a CLI calls failed. The CLIs call a capped answer that too."""
    if _TOKEN_CAP.search(words):
        return events.CAPPED
    return events.Failed(classify(words, status))


def ended_early(program: str, status: int | None, stderr: str) -> AskError:
    """Why a program's output ended before its turn did. `status` is None if it still runs."""
    if status is None:
        ending = f"{program} closed its output before it finished"
    elif status < 0:
        ending = f"{program} was ended by signal {-status}"
    else:
        ending = f"{program} exited with status {status} before it finished"
    lines = [line for line in stderr.splitlines() if line.strip() and not _is_stack_frame(line)]
    reason = "\n".join(lines[-8:])
    error_type = errors.BadOutputError if status == 0 else type(classify(reason))
    return error_type(f"{ending}: {reason}" if reason else ending)


def damaged() -> AskError:
    """For an event that cannot be read, where it may have held part of the answer."""
    return errors.BadOutputError("part of the reply is not valid JSON")


def _is_stack_frame(line: str) -> bool:
    return line.startswith("    at ")


@frozen
class Report:
    words: str
    status: int | None  # as its JSON gives it
    upstream_status: int | None  # of the service behind a gateway, which tells more than a 502


def read_error(body: Any, depth: int = 0) -> Report | None:
    """An HTTP API's error, down to the cause that a gateway wraps. None for an unknown shape."""
    if isinstance(body, list) and body:
        body = body[0]
    if not isinstance(body, dict):
        return None
    error = body["error"] if isinstance(body.get("error"), dict) else body
    words, code = message_in(body) or "", error.get("code")
    status = int(str(code)) if str(code) in map(str, range(400, 600)) else None
    # Often only these tell the kind, or which field was refused.
    labels = [None if status else code, None if code else error.get("type"), error.get("param")]
    for label in labels:
        if isinstance(label, str) and label.lower() not in _SAYS_NOTHING and label not in words:
            words = f"{words} ({label})".lstrip()
    upstream = None
    metadata: Any = error.get("metadata") or body.get("metadata")  # OpenRouter's
    if isinstance(metadata, dict) and (raw := metadata.get("raw")) and depth < _MOST_GATEWAYS:
        inner = decode_as(ANY_JSON, raw.encode(errors="replace")) if isinstance(raw, str) else raw
        cause = read_error(inner, depth + 1) or Report(" ".join(str(raw).split()), None, None)
        name = f" from {metadata['provider_name']}" if metadata.get("provider_name") else ""
        words = f"{words.removesuffix('.')}{name}: {cause.words}"
        upstream = cause.upstream_status or cause.status
    return Report(words, status, upstream) if words else None


def failed(body: Any) -> events.Failed:
    """For an error in mid-stream, where there is no HTTP status."""
    if report := read_error(body):
        return events.Failed(classify(report.words, report.upstream_status or report.status))
    return events.Failed(classify(str(body.get("error", body) if isinstance(body, dict) else body)))
