"""How calls are paid for, what a vendor would charge for, and what that comes to."""

from typing import Literal, Self

from attrs import Factory, astuple, frozen

from askllm.core.text import counted

Billing = Literal["metered", "subscription", "local"]


@frozen
class Payment:
    billing: Billing | None = None  # None where it is not known
    vendor: str = ""  # whose prices apply, as genai-prices names it


@frozen(kw_only=True)
class Charge:
    """One request's tokens, counted alike for every provider."""

    model: str
    input: int  # with the three below
    output: int  # with thinking
    cached: int = 0
    written: int = 0  # to the cache, with the one below
    written_for_an_hour: int = 0
    may_be_sum: bool = False  # of several requests, which is all that a CLI reports


@frozen(kw_only=True)
class Bill:
    """Of one call, with all its attempts."""

    payment: Payment = Factory(Payment)
    at: float  # seconds since 1970
    charges: tuple[Charge, ...] = ()
    is_whole: bool = True  # False if the model did work that nobody counted


@frozen(kw_only=True)
class Cost:
    """`usd` is what the metered calls come to at list prices. The other fields count calls."""

    usd: float = 0.0
    metered: int = 0
    unpriced: int = 0  # of the metered, those of which some or all is missing from `usd`
    subscription: int = 0
    local: int = 0
    unknown: int = 0

    @property
    def is_lower_bound(self) -> bool:
        return bool(self.unpriced or self.unknown)

    def __add__(self, other: Self) -> Self:
        pairs = zip(astuple(self), astuple(other), strict=True)
        usd, metered, unpriced, subscription, local, unknown = (a + b for a, b in pairs)
        return type(self)(
            usd=round(usd, 12),
            metered=metered,
            unpriced=unpriced,
            subscription=subscription,
            local=local,
            unknown=unknown,
        )

    def __str__(self) -> str:
        """In a word or three."""
        if self.usd:
            return f"{'at least ' * self.is_lower_bound}{dollars(self.usd)}"
        if self.is_lower_bound:
            return "unknown"
        return "subscription" if self.subscription else "nothing"


def dollars(usd: float) -> str:
    if usd < 0.0001:
        return f"${usd:.{max(1 - int(f'{usd:e}'.partition('e')[2]), 0)}f}"  # two digits, never $0
    return f"${usd:,.2f}" if usd >= 1 else f"${usd:.4f}"


def cost_fields(cost: Cost, *, is_estimate: bool = False) -> dict[str, object]:
    """Without `usd` where a zero would mislead."""
    has_figure = cost.usd or not (cost.is_lower_bound or cost.subscription)
    fields = {
        "estimated": is_estimate or None,
        "usd": cost.usd if has_figure else None,
        "atLeast": bool(cost.usd and cost.is_lower_bound) or None,
        "meteredCalls": cost.metered or None,
        "unpricedCalls": cost.unpriced or None,
        "subscriptionCalls": cost.subscription or None,
        "localCalls": cost.local or None,
        "unknownCalls": cost.unknown or None,
    }
    return {name: value for name, value in fields.items() if value is not None}


def cost_text(cost: Cost) -> str:
    """The amount, and the calls behind it unless the amount says it all."""
    kinds = _kinds(cost)
    is_plain = not (cost.metered or cost.local or kinds[1:])
    return str(cost) if is_plain else f"{cost} ({', '.join(kinds)})"


def estimate_text(cost: Cost) -> str:
    """For a dry run, which knows only what would be sent."""
    if not cost.usd:
        return f"Cost: {cost_text(cost)}."
    amount = f"{'at least' if cost.is_lower_bound else 'about'} {dollars(cost.usd)}"
    return (
        f"Estimated cost: {amount} for what is sent ({', '.join(_kinds(cost))}). "
        "Reading, thinking and answers come on top."
    )


def _kinds(cost: Cost) -> list[str]:
    unpriced = f" with {cost.unpriced:,} not fully priced" if cost.unpriced and cost.usd else ""
    kinds = (
        (cost.metered, counted(cost.metered, "metered call") + unpriced),
        (cost.subscription, f"{counted(cost.subscription, 'call')} on a subscription"),
        (cost.local, counted(cost.local, "local call")),
        (cost.unknown, f"{counted(cost.unknown, 'call')} of unknown billing"),
    )
    return [words for count, words in kinds if count]
