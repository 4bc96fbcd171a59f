"""What each key may hold. A check gives the value to use, or raises `UnfitError`.

No complaint quotes a value: a key pasted into the wrong place must not reach a log.
"""

import contextlib
import math
import re
from collections.abc import Callable, Mapping
from urllib.parse import urlsplit

from askllm.core.errors import InvalidInputError
from askllm.core.models import is_model_name
from askllm.core.panel import Seat, parse_seats
from askllm.system import broker

Check = Callable[[object], object]


class UnfitError(Exception):
    """Its message completes "Set it to ..."."""


def model(value: object) -> str:
    if isinstance(value, str) and is_model_name(value.strip()):
        return value.strip()
    raise UnfitError("a model's name, in quotes")


def one_of(*choices: str) -> Check:
    def check(value: object) -> str:
        if isinstance(value, str) and value.strip().lower() in choices:
            return value.strip().lower()
        raise UnfitError(" or ".join(f'"{choice}"' for choice in choices))

    return check


def switch(value: object) -> str:
    if (is_on := broker.switch(value)) is None:
        raise UnfitError("true or false")
    return str(int(is_on))


def _number(fits: Callable[[float], bool], wanted: str, kind: type = float) -> Check:
    def check(value: object) -> object:
        with contextlib.suppress(ValueError):
            if fits(number := float(str(value))):
                return kind(number)
        raise UnfitError(wanted)

    return check


seconds = _number(lambda n: 0 < n < 1e9, "a number of seconds above 0")
amount = _number(lambda n: 0 < n < math.inf, "a number above 0")
count = _number(lambda n: 0 < n < 1e9 and n.is_integer(), "a whole number above 0", int)
temperature = _number(lambda n: 0 <= n <= 2, "a number from 0 to 2")


def address(value: object) -> str:
    text = value.strip() if isinstance(value, str) else ""
    try:
        parts = urlsplit(text)
        is_usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_usable = False
    if not is_usable or " " in text or not text.isprintable():
        raise UnfitError('a whole address, such as "https://api.example.com/v1"')
    if "@" in parts.netloc:
        raise UnfitError("an address with no user or password in it")
    return text


def address_without(path: str) -> Check:
    return lambda value: address(value).rstrip("/").removesuffix(path)


def key_variable(environ: Mapping[str, str]) -> Check:
    def check(value: object) -> str:
        name = value.strip().lstrip("$").strip("{}") if isinstance(value, str) else ""
        # Many keys would pass for a name in mixed case, and then be quoted as "not set".
        if re.fullmatch(r"[A-Z_][A-Z0-9_]*", name) or (name and name in environ):
            return name
        raise UnfitError('the name of the variable that holds the key, such as "MY_API_KEY"')

    return check


def seats(known: list[str], *, several: bool) -> Check:
    """Gives them as their variable holds them."""
    shape = "a list of providers" if several else "one provider"
    wanted = f"{shape}, written provider[@harness][:model], from {', '.join(known)}"

    def check(value: object) -> str:
        listed = value if isinstance(value, list) else [value]
        if not all(isinstance(entry, str) for entry in listed):
            raise UnfitError(wanted)
        try:
            found: list[Seat] = parse_seats(",".join(map(str, listed)))
        except InvalidInputError:
            raise UnfitError(wanted) from None
        if any(seat.provider not in known for seat in found) or (len(found) > 1 and not several):
            raise UnfitError(wanted)
        return ",".join(map(str, found))

    return check
