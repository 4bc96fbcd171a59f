"""Lines and events do not depend on where a stream is cut."""

import json
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from askllm.core import limits
from askllm.core.text import well_formed
from askllm.frontends.mcp.intake import Refusal, request_lines, screened
from askllm.providers.sse import EventLines
from askllm.system.lines import LineBuffer

STREAMS = st.lists(st.sampled_from([b"\n", b"\r", b"a", b"\xe2\x80\xa8", b"\xff", b"long line"]))
LIMIT = 12


def fed(buffer, stream, cuts):
    pieces = (stream[start:end] for start, end in pairwise([0, *sorted(cuts), len(stream)]))
    return [*(line for piece in pieces for line in buffer.feed(piece)), *buffer.finish()]


def lines_of(stream):
    return stream.removesuffix(b"\n").split(b"\n") if stream else []


@given(STREAMS.map(b"".join), st.sets(st.integers(0, 80)))
def test_an_overlong_line_costs_no_other(stream, cuts):
    expected = [
        None if len(line) > LIMIT else line.removesuffix(b"\r") for line in lines_of(stream)
    ]
    assert fed(LineBuffer(LIMIT), stream, cuts) == expected


@pytest.mark.parametrize(
    ("size", "named"), [(limits.REQUEST_BYTES, "call-b"), (limits.LINE_BYTES, None)]
)
async def test_an_overlong_request_is_refused_and_the_next_is_heard(size, named):
    request = json.dumps({"params": {"id": 0, "text": "x" * size}, "id": "call-b"})
    chunks = iter([request.encode(), b'\n{"id":2}\n', b""])

    async def receive():
        return next(chunks)

    refusal, following = [screened(line) async for line in request_lines(receive)]
    reply = json.loads(refusal.reply)
    assert (reply["id"], following) == (named, '{"id":2}')
    assert "over 4 MiB" in reply["error"]["message"]


@given(st.lists(st.dictionaries(st.text(), st.lists(st.text(), max_size=2), max_size=2)), st.data())
def test_events_survive_any_layout(documents, data):
    framing, lines = EventLines(), []
    for document in documents:
        lines += data.draw(
            st.lists(st.sampled_from([b": ping", b"event: x", b"id: 1"]), max_size=2)
        )
        text = json.dumps(
            document, indent=data.draw(st.sampled_from([None, 1])), ensure_ascii=False
        )
        field = data.draw(st.sampled_from([b"data:", b"data: "]))
        lines += [*(field + line for line in text.encode().split(b"\n")), b""]
    events = [event for line in lines for event in framing.feed(line)]
    assert [json.loads(event.removeprefix(b"data:")) for event in events] == documents


@given(st.text('[]{}"\\ud8c3\ud83c\udf89'), st.integers(0, 2 * limits.REQUEST_NESTING))
def test_a_request_is_refused_for_its_depth_alone(text, depth):
    def request(value):
        for _ in range(depth):
            value = [value]
        return {"id": 5, "params": value}

    line = screened(json.dumps(request(text)).encode())
    if depth >= limits.REQUEST_NESTING:
        assert isinstance(line, Refusal)
        assert json.loads(line.reply)["id"] == 5
    else:
        assert json.loads(line) == request(well_formed(text))
