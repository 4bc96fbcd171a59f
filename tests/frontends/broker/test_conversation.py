"""What a relay tells the host and the next server when the broker has gone."""

import json

import pytest

from askllm.core import limits
from askllm.frontends.broker.conversation import HEARTBEAT, Conversation

INITIALIZE = {"id": 0, "method": "initialize", "params": {"protocolVersion": "2025-06-18"}}
INITIALIZED = {"method": "notifications/initialized"}


def call(number, tool="ask-llm"):
    return {"id": number, "method": "tools/call", "params": {"name": tool}}


def cancel(number):
    return {"method": "notifications/cancelled", "params": {"requestId": number}}


class Talk(Conversation):
    def __init__(self):
        super().__init__(print)

    def host(self, *messages):
        for message in messages:
            self.hear_host(json.dumps(message).encode())

    def server(self, *messages):
        for message in messages:
            self.hear_server(json.dumps(message).encode())


def taken(buffer):
    messages = [json.loads(line) for line in buffer.splitlines() if line]
    buffer.clear()
    return [{name: one[name] for name in one if name != "jsonrpc"} for one in messages]


@pytest.fixture
def talk():
    talk = Talk()
    talk.host(INITIALIZE, INITIALIZED)
    talk.server({"id": 0, "result": {}})
    talk.for_host.clear()
    talk.for_server.clear()
    return talk


def test_only_a_call_that_the_broker_may_have_begun_fails(talk):
    harmless = [{"id": "list", "method": "tools/list"}, call(4, "get-result")]
    talk.host(call(1), call(2), call("3"), *harmless)
    talk.release()
    talk.server({"id": 2, "result": {}})
    talk.host(call(5), call(6), cancel(3), cancel(6))
    assert call(5) not in taken(talk.for_server)
    talk.hand_over("ended")

    answer, failure = taken(talk.for_host)
    assert (answer["id"], failure["id"]) == (2, 1)
    assert "was not sent again" in failure["error"]["message"]
    replayed, *rest = taken(talk.for_server)
    assert replayed | {"id": 0} == INITIALIZE
    assert rest == [INITIALIZED, *harmless, call(5), cancel(3), cancel(6)]
    talk.server({"id": replayed["id"], "result": {}})
    assert not talk.for_host


def test_a_handshake_that_was_never_answered_is_answered_by_the_successor():
    talk = Talk()
    talk.host(INITIALIZE)
    talk.hand_over("ended")
    assert (taken(talk.for_host), taken(talk.for_server)) == ([], [INITIALIZE])


def test_a_successor_starts_in_the_newer_protocol_if_the_broker_did():
    talk, meta = Talk(), {"io.modelcontextprotocol/protocolVersion": "2026-07-28"}
    talk.host({"id": 1, "method": "tools/call", "params": {"name": "review", "_meta": meta}})
    talk.release()
    talk.server({"id": 1, "result": {}})
    talk.hand_over("ended")
    (opening,) = taken(talk.for_server)
    assert (opening["method"], opening["params"]) == ("server/discover", {"_meta": meta})


def test_a_reply_to_the_brokers_question_never_answers_the_successors(talk):
    question = {"id": 1, "method": "roots/list"}
    talk.server(question)
    talk.hand_over("ended")
    talk.for_server.clear()
    talk.server(question, cancel(1))
    old, new, withdrawal = taken(talk.for_host)
    assert withdrawal == cancel(new["id"])
    talk.host({"id": old["id"], "result": "old"}, {"id": new["id"], "result": "new"})
    assert taken(talk.for_server) == [{"id": 1, "result": "new"}]


@pytest.mark.parametrize(
    "line",
    [
        b"not json",
        b"\xff\xfe",
        b"[]",
        b"[" * 50_000,
        b'{"id": 1, "method": "ping", "params": [' + b"[]," * limits.REQUEST_VALUES + b"0]}",
        b'{"id": [], "method": 7}',
        b'{"method": "notifications/cancelled", "params": {"requestId": {}}}',
        b'{"id": true, "method": "tools/call", "params": {"name": []}}',
    ],
    ids=range(8),
)
def test_a_bad_line_is_left_for_the_server_to_refuse(talk, line):
    talk.hear_host(line)
    talk.release()
    assert talk.for_server.removeprefix(HEARTBEAT) == line + b"\n"
    assert not talk.is_waiting
