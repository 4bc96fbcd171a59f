"""The reader as a whole, and its `read` and `list`."""

from askllm.core.receipt import Omitted
from tests.context.reading import Reading
from tests.support.planted import ORDINARY, PLANTED, plant


async def test_nothing_planted_is_given(world):
    calls, use = plant(world), Reading(world)
    texts = [(await use.reader.call(*call)).text for call in calls]
    print(*texts, use.heard, use.receipt, await use("history"), sep="\n--\n")
    assert not [name for name, secret in PLANTED.items() if secret in "".join(texts)]
    assert "customers" not in "".join(texts[6:])
    assert "fault in askllm" not in "".join(texts)
    assert texts[-1] == f"1| {ORDINARY} = 1\n"
    assert use.heard[-1] == "reading src/pay.py"
    refused = {Omitted(".env", "secret"), Omitted("link.txt", "outside")}
    assert refused <= set(use.receipt.refused)
    assert {one.path for one in use.receipt.redactions} == {"src/client.py"}
