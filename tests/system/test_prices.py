"""Bills in dollars. Each expected value is worked out from the price per million beside it."""

from datetime import datetime

import pytest
from genai_prices.data_snapshot import get_snapshot

from askllm.core.money import Bill, Charge, Cost, Payment, cost_fields, cost_text, dollars
from askllm.providers.vendors import BY_HOST, payment_at
from askllm.system.prices import cost_of


def bill(vendor, model, *requests, day="2026-12-01", is_whole=True, **more):
    charges = tuple(Charge(model=model, input=sent, output=said, **more) for sent, said in requests)
    at = datetime.fromisoformat(f"{day}T12:00Z").timestamp()
    return Bill(payment=Payment("metered", vendor), at=at, charges=charges, is_whole=is_whole)


async def test_each_kind_of_input_has_its_own_price():
    # 4,000 plain at $5, 3,000 read at $0.50, 2,000 written at $6.25, 1,000 at $10; 500 at $25.
    cache = {"cached": 3000, "written": 3000, "written_for_an_hour": 1000}
    cost = await cost_of([bill("anthropic", "claude-opus-4-7", (10_000, 500), **cache)])
    assert cost == Cost(usd=0.0565, metered=1)


@pytest.mark.parametrize(
    ("requests", "may_be_sum", "expected"),
    [  # $2 and $12, or past 200,000 tokens of input $4 and $18
        ([(150_000, 1000), (150_000, 1000)], False, "$0.6240"),
        ([(300_000, 2000)], False, "$1.24"),
        ([(300_000, 2000)], True, "at least $0.6240"),
        ([(200_000, 2000)], True, "$0.4240"),
    ],
)
async def test_a_tier_is_reached_by_a_request_and_never_by_a_sum(requests, may_be_sum, expected):
    one = bill("google", "gemini-3.1-pro-preview", *requests, may_be_sum=may_be_sum)
    assert str(await cost_of([one])) == expected


@pytest.mark.parametrize(("day", "usd"), [("2025-06-09", 50), ("2025-06-10", 10)])
async def test_a_call_has_the_prices_of_its_day(day, usd):
    assert (await cost_of([bill("openai", "o3", (10**6, 10**6), day=day)])).usd == usd


@pytest.mark.parametrize(
    "odd",
    [
        bill("x-ai", "no-such-model", (1000, 10)),
        bill("x-ai", "", (1000, 10)),
        bill("", "grok-4.7", (1000, 10)),
        bill("x-ai", "grok-4.7", is_whole=False),
        bill("x-ai", "grok-4.7", (10, 10), cached=1000),
        Bill(at=0),
    ],
)
async def test_what_has_no_price_is_never_free(odd):
    alone = await cost_of([odd])
    assert (str(alone), "usd" in cost_fields(alone)) == ("unknown", False)
    both = await cost_of([odd, bill("x-ai", "grok-4.7", (1000, 1000))])  # $2 and $6
    assert (str(both), cost_fields(both)["atLeast"]) == ("at least $0.0080", True)


def test_wording():
    amounts = [dollars(usd) for usd in (1234.5, 0.5, 0.00012, 0.0000034)]
    assert amounts == ["$1,234.50", "$0.5000", "$0.0001", "$0.0000034"]
    assert cost_text(Cost(subscription=3)) == "subscription"
    assert cost_text(Cost(local=1)) == "nothing (1 local call)"
    mixed = Cost(usd=2, metered=2, subscription=1)
    assert cost_text(mixed) == "$2.00 (2 metered calls, 1 call on a subscription)"


def test_only_a_vendors_own_address_is_priced():
    for host, vendor in BY_HOST.items():
        assert get_snapshot().find_provider(None, None, f"https://{host}/v1").id == vendor
        assert payment_at(f"https://{host.upper()}/v1") == Payment("metered", vendor)
    for url in (
        "https://api.openai.com.example.org/v1",
        "http://localhost:4000/v1",
        "https://api.z.ai/api/coding/paas/v4",
        "https://[",
    ):
        assert payment_at(url) == Payment()
