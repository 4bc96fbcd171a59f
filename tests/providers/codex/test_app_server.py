"""The app-server's protocol, with a stand-in for what the real one never does on demand."""

import pytest

import askllm
from askllm.providers import events
from askllm.providers.codex.app_wire import TurnParser
from askllm.providers.transcript import Transcript
from tests.providers.codex.support import Pending
from tests.support.world import eventually

# It asks for approval under the id of our own `turn/start`, and ignores interrupts.
STAND_IN = """
    def send(**message):
        print(json.dumps(message), flush=True)

    def tell(method, **params):
        send(method=method, params={"threadId": "T", **params})

    for line in sys.stdin:
        message = json.loads(line)
        if message.get("method") == "turn/start":
            send(id=message["id"], method="item/commandExecution/requestApproval", params={})
            decision = json.loads(input())["result"]["decision"]
            send(id=message["id"], result={"turn": {"id": "U"}})
            tell("item/agentMessage/delta", itemId="1", delta=f"{decision} {os.getpid()}")
            if message["params"]["input"][0]["text"] != "hang":
                tell("turn/completed", turn={"status": "completed"})
        elif "id" in message:
            send(id=message["id"], result={"thread": {"id": "T", "environments": []}})
"""


async def test_requests_are_declined_and_an_ignored_interrupt_ends_the_process(
    world, warm, nursery
):
    world.stand_in("codex", STAND_IN)
    async with world.connect() as llm:
        call = Pending(nursery, llm, "hang")
        decision, pid = (await eventually(call.streamed)).split()
        assert decision == "decline"
        call.scope.cancel()
        await eventually(lambda: int(pid) not in [process.pid for process in world.processes()])
        assert (await llm.ask("hello", provider="codex")).text.startswith("decline")


async def test_the_real_codex_lists_its_models_without_asking_one(world, mock):
    world.install("codex")
    async with world.connect() as llm:
        models = await llm.router.directory.find("codex").list_models()
    assert {"gpt-6-astra", "gpt-6.1-terra"} <= set(models)
    assert mock.asked() == []


def test_commentary_and_a_broken_off_message_give_way_to_the_next():
    parser, transcript = TurnParser(), Transcript()

    def after(method, **params):
        transcript.extend(parser.parse(method, params))
        return transcript.text

    delta = "item/agentMessage/delta"
    assert after(delta, itemId="1", delta="Let me look.") == "Let me look."
    assert after(delta, itemId="2", delta="It is") == "It is"
    assert after("error", error={"message": "Reconnecting... 1/5"}, willRetry=True) == "It is"
    assert after(delta, itemId="2", delta="It's") == "It's"
    assert after(delta, itemId="2", delta=" fine.") == "It's fine."
    after("model/rerouted", toModel="gpt-5.5")
    assert transcript.model == events.ModelReported("gpt-5.5")
    assert "gpt-5.5" in transcript.notices[0]
    after("turn/completed", turn={"status": "interrupted"})
    assert transcript.ending.cut_off


@pytest.mark.parametrize(
    ("turn", "error_type"),
    [
        ({"error": {"message": "No.", "codexErrorInfo": "usageLimitExceeded"}}, askllm.QuotaError),
        ({"error": {"message": "status 401", "codexErrorInfo": {"new": {}}}}, askllm.AuthError),
        (
            {"error": {"codexErrorInfo": {"httpConnectionFailed": {"httpStatusCode": 429}}}},
            askllm.QuotaError,
        ),
        ({"error": {"codexErrorInfo": "sessionBudgetExceeded"}}, askllm.QuotaError),
        ({"error": {"codexErrorInfo": "apiKeySpendLimitExceeded"}}, askllm.QuotaError),
        ({"error": {"codexErrorInfo": "inferenceHookDenied"}}, askllm.RefusedError),
        ({"error": {"codexErrorInfo": "tooManyDenials"}}, askllm.RefusedError),
        ({"error": None}, askllm.UnavailableError),
        ({"error": 7}, askllm.BadOutputError),
    ],
)
def test_a_failed_turn_is_typed_by_its_code_or_else_its_words(turn, error_type):
    (ending,) = TurnParser().parse("turn/completed", {"turn": {"status": "failed", **turn}})
    assert isinstance(ending.error, error_type)
