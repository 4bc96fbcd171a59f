"""The value of `--since`."""

import re

from askllm.core.errors import InvalidInputError

DAY = 24 * 3600

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": DAY, "w": 7 * DAY}


def span_seconds(text: str) -> float:
    if not (found := re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]+)?)\s*([smhdw])", text.strip().lower())):
        raise InvalidInputError(f"--since is {text[:80]!r}: write a span such as 12h, 7d or 4w.")
    return float(found[1]) * _SECONDS[found[2]]
