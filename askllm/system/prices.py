"""What bills come to, by the list prices that come with genai-prices. Nothing is fetched.

That package is slow to import, so it is loaded in a thread, and only for a metered call.
"""

from collections.abc import Sequence
from datetime import UTC, datetime
from decimal import Decimal
from functools import lru_cache
from importlib import import_module

import trio

from askllm.core.money import Bill, Charge, Cost

_UNMETERED = {"subscription": Cost(subscription=1), "local": Cost(local=1), None: Cost(unknown=1)}


async def cost_of(bills: Sequence[Bill]) -> Cost:
    def added_up() -> Cost:
        return sum(map(_cost, bills), Cost())

    if not any(bill.payment.billing == "metered" for bill in bills):
        return added_up()
    return await trio.to_thread.run_sync(added_up)


async def load() -> None:
    """Ahead of need, while a model is at work."""
    await trio.to_thread.run_sync(import_module, "genai_prices.data")


@lru_cache(maxsize=256)  # a running review is added up every second
def _cost(bill: Bill) -> Cost:
    if bill.payment.billing != "metered":
        return _UNMETERED[bill.payment.billing]
    when = datetime.fromtimestamp(bill.at, UTC)
    prices = [_price(charge, bill.payment.vendor, when) for charge in bill.charges]
    is_exact = bill.is_whole and all(is_exact for _, is_exact in prices)
    return Cost(usd=float(sum(usd for usd, _ in prices)), metered=1, unpriced=int(not is_exact))


def _price(charge: Charge, vendor: str, when: datetime) -> tuple[Decimal, bool]:
    """In dollars, and whether that is exact and not merely the least."""
    from genai_prices.data_snapshot import get_snapshot
    from genai_prices.types import ModelPrice, TieredPrices, Usage

    try:
        _, model = get_snapshot().find_provider_model(charge.model, None, vendor, None)
    except LookupError:
        return Decimal(0), False
    rates = model.get_prices(when)
    is_exact = bool(rates.input_mtok or rates.output_mtok or charge.model.endswith(":free"))
    tiered = {name: rate for name, rate in vars(rates).items() if isinstance(rate, TieredPrices)}
    starts = [tier.start for rate in tiered.values() for tier in rate.tiers]
    if charge.may_be_sum and starts and charge.input > min(starts):
        # Whether any one request reached a dearer tier, a sum does not say.
        rates = ModelPrice(**vars(rates) | {name: rate.base for name, rate in tiered.items()})
        is_exact = False
    try:
        usage = Usage(
            input_tokens=charge.input,
            output_tokens=charge.output,
            cache_read_tokens=charge.cached,
            cache_write_tokens=charge.written,
            cache_write_1h_tokens=charge.written_for_an_hour,
        )
        return rates.calc_price(usage)["total_price"], is_exact
    except ValueError:  # counts that contradict each other
        return Decimal(0), False
