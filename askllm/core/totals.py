"""Usage, added up."""

from collections.abc import Mapping
from typing import Self

from attrs import Factory, astuple, frozen

from askllm.core.answer import Usage


@frozen
class Tally:
    """Tokens are the sums of what was reported. Two fields count the calls that reported none."""

    calls: int = 0  # that were answered
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    thinking_tokens: int = 0
    duration_ms: int = 0
    fell_back: int = 0
    failures: int = 0
    input_unknown: int = 0
    output_unknown: int = 0

    @classmethod
    def of(cls, usage: Usage, *, failed: bool = False) -> Self:
        return cls(
            calls=int(not failed),
            input_tokens=usage.input_tokens or 0,
            output_tokens=usage.output_tokens or 0,
            cached_tokens=usage.cached_tokens or 0,
            thinking_tokens=usage.thinking_tokens or 0,
            duration_ms=usage.duration_ms,
            fell_back=int(usage.fell_back),
            failures=int(failed),
            input_unknown=int(usage.input_tokens is None),
            output_unknown=int(usage.output_tokens is None),
        )

    def __add__(self, other: Self) -> Self:
        return type(self)(*map(sum, zip(astuple(self), astuple(other), strict=True)))


@frozen
class Totals:
    overall: Tally = Factory(Tally)
    by_provider: Mapping[str, Tally] = Factory(dict)
    by_model: Mapping[str, Tally] = Factory(dict)
    metered_calls: int = 0  # counted only in a session; the ledger has whole bills

    def __add__(self, other: Self) -> Self:
        def merged(ours: Mapping[str, Tally], theirs: Mapping[str, Tally]) -> Mapping[str, Tally]:
            return {**ours, **{key: ours.get(key, Tally()) + theirs[key] for key in theirs}}

        return type(self)(
            self.overall + other.overall,
            merged(self.by_provider, other.by_provider),
            merged(self.by_model, other.by_model),
            self.metered_calls + other.metered_calls,
        )

    def plus(self, provider: str, model: str, tally: Tally) -> Self:
        return self + type(self)(tally, {provider: tally}, {model: tally})
