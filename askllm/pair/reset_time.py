"""When a provider says that its quota comes back."""

import contextlib
import re
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta, tzinfo
from zoneinfo import ZoneInfo

_HINT = re.compile(r"(?:try again|retry|resets?)\s+((?:in|at|after|on)\s+)?([^\n]{1,80})", re.I)
_SENTENCE_END = re.compile(r"\.(?:\s|$)")
_SPAN = re.compile(r"(\d+(?:\.\d+)?)\s*(ms|[dhms])(?:ays?|(?:ou)?rs?|in\w*|ec\w*)?(?![a-z])", re.I)
_UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1, "ms": 0.001}
_CLOCK = re.compile(r"\b(\d{1,2})(?::(\d\d)\s*([ap]m)?|\s*([ap]m))", re.I)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_DATE = re.compile(
    rf"\b({'|'.join(_MONTHS)})[a-z]* (\d{{1,2}})(?:[a-z]{{2}})?(?:, (\d{{4}}))?", re.I
)
_ZONE = re.compile(r"\(([\w/+-]+)\)")


def now_in(environ: Mapping[str, str]) -> datetime:
    """In the zone of a host, which need not be that of whoever started the daemon."""
    name = environ.get("TZ", "").removeprefix(":") or "/etc/localtime"
    with contextlib.suppress(ValueError, KeyError, OSError):  # not a zone's name or file
        if not name.startswith("/"):
            return datetime.now(ZoneInfo(name))
        with open(name, "rb") as file:
            return datetime.now(ZoneInfo.from_file(file))
    return datetime.now().astimezone()


def reset_of(words: str, now: datetime) -> tuple[str, datetime | None]:
    """The provider's own phrase, and the time that it means. `now` is in the user's zone."""
    for found in _HINT.finditer(words):
        phrase = _SENTENCE_END.split(found[2])[0].strip()
        if any(map(str.isdigit, phrase)):
            hint = f"{found[1] or ''}{phrase}"
            try:
                return hint, _moment(phrase, now)
            except (ValueError, OverflowError, KeyError, OSError):  # no such date, or zone
                return hint, None
    return "", None


def _moment(phrase: str, now: datetime) -> datetime | None:
    if not (clock := _CLOCK.search(phrase)):
        spans = [float(count) * _UNITS[unit.lower()] for count, unit in _SPAN.findall(phrase)]
        return now + timedelta(seconds=sum(spans)) if spans else None
    hour = int(clock[1])
    if half := (clock[3] or clock[4] or "").lower():
        hour = hour % 12 + 12 * (half == "pm")
    local = now.astimezone(_zone(phrase) or now.tzinfo)
    # The minute's end, since the provider has dropped the seconds.
    moment = local.replace(hour=hour, minute=int(clock[2] or 0), second=59, microsecond=0)
    if not (date := _DATE.search(phrase)):
        return moment if moment > now else moment + timedelta(days=1)
    month = _MONTHS.index(date[1].lower()) + 1
    year = int(date[3] or local.year + (month < local.month))
    return moment.replace(year=year, month=month, day=int(date[2]))


def _zone(phrase: str) -> tzinfo | None:
    if not (named := _ZONE.search(phrase)):
        return None
    return UTC if named[1] == "UTC" else ZoneInfo(named[1])
