"""How grave a finding is, and which findings stop a merge."""

from typing import Literal, get_args

from attrs import frozen

Severity = Literal["critical", "high", "medium", "low"]
SEVERITIES: tuple[Severity, ...] = get_args(Severity)
Ignorable = Literal["disputed", "single", "outside-change", "not-found"]
IGNORABLE: tuple[Ignorable, ...] = get_args(Ignorable)


@frozen
class Gate:
    fail_on: Severity | None = None
    ignore: tuple[Ignorable, ...] = ()
