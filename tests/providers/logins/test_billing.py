"""What askllm says of who pays, against the credentials that the real CLIs then send."""

import pytest

from tests.support.logins import sign_in_with_made_up_plans
from tests.support.world import KEYS


@pytest.mark.parametrize(
    ("seat", "key", "usd"),
    [  # 100 tokens of input, 20 from the cache and 7 of output
        ("claude:claude-opus-4-7", "ANTHROPIC_API_KEY", 0.000685),  # at $5, $0.50 and $25
        ("codex:gpt-6-sol", "CODEX_API_KEY", 0.000274),  # at $2, $0.20 and $10
    ],
)
async def test_a_key_is_billed_in_place_of_a_plan(world, vendors, seat, key, usd):
    sign_in_with_made_up_plans(world)
    for keys, billing in (({}, "subscription"), ({key: KEYS[key]}, "metered")):
        async with world.connect(**keys) as llm:
            assert (await llm.ask("hi", provider=seat)).usage.billing == billing
            (cost,) = (await llm.history.ledger.costs(600)).values()
        assert (KEYS[key] in str(vendors.requests[-1].headers)) == bool(keys)
    assert (cost.usd, cost.metered, cost.subscription) == (usd, 1, 1)
