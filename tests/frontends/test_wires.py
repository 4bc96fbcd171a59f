"""What hosts' hooks and the broker's callers send is read whole, whatever it holds."""

import json
import os
from types import SimpleNamespace

from hypothesis import given
from hypothesis import strategies as st

from askllm.core.errors import QuotaError
from askllm.core.panel import Progress, Seat
from askllm.core.requests import AskRequest
from askllm.frontends.broker import wire
from askllm.frontends.broker.server import Broker
from askllm.frontends.hooks.payloads import EVENTS, HOSTS, Event
from askllm.system.broker import hello

# With line breaks of every kind, and what Python makes of bytes that are not UTF-8.
TEXT = st.text(st.sampled_from('a "\\\n\r\x0b\x85\u2028\udcff你🎉'), max_size=8)
ODD = st.recursive(
    st.none() | st.booleans() | st.integers() | TEXT,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(TEXT, inner, max_size=2),
    max_leaves=3,
)
PATCH = st.lists(
    st.sampled_from(["*** Add File: ", "*** Update File: ", "*** Move to: ", "+", "-", "\n"]) | TEXT
).map("".join)
DETAILS = dict.fromkeys(("file_path", "notebook_path", "new_string"), TEXT | ODD)
PAYLOADS = st.fixed_dictionaries(
    {"tool_name": st.sampled_from(["Edit", "apply_patch", "write_file"]) | ODD},
    optional=dict.fromkeys(("session_id", "cwd", "agent_id", "stop_hook_active"), ODD)
    | {"prompt": ODD, "tool_response": ODD}
    | {"tool_input": st.fixed_dictionaries({}, optional=DETAILS | {"command": PATCH}) | ODD},
)


def visit_of(line):
    return Broker._visit(SimpleNamespace(backends=None, life=None), line, None)


@given(st.sampled_from(EVENTS), st.sampled_from([*HOSTS, ""]), PAYLOADS)
def test_any_hooks_payload_gives_text_and_whole_paths(name, host, payload):
    event = Event(name, host, payload)
    assert all(os.path.isabs(path) for path in (event.cwd, *event.edits))
    written = [text for passages in event.edits.values() for text in passages]
    assert all(isinstance(text, str) for text in (event.session, event.users_words(), *written))


@given(TEXT, TEXT, TEXT)
def test_the_files_that_gemini_puts_in_a_prompt_are_never_the_users_words(before, inside, after):
    prompt = f"{before}--- Content from referenced files ---{inside}SECRET{after}"
    assert Event("BeforeAgent", "gemini", {"prompt": prompt}).users_words() == before


@given(st.dictionaries(TEXT, TEXT, max_size=3), ODD)
def test_a_hello_is_one_line_and_arrives_as_it_was_sent(environ, more):
    line = hello("mcp", environ, view=more)
    visit = visit_of(line)
    assert (line.count(b"\n"), visit.environ, visit.more) == (1, environ, {"view": more})


@given(st.sampled_from(["role", "pid", "folder", "environ"]), ODD, st.integers(0, 200))
def test_a_hello_that_is_odd_or_cut_short_is_turned_away_or_usable(field, value, end):
    line = json.dumps(json.loads(hello("mcp", {})) | {field: value}).encode()
    assert visit_of(line[:-1][:end]) is None
    if visit := visit_of(line):
        assert (visit.role, type(visit.environ)) == ("mcp", dict)


@given(TEXT, st.dictionaries(TEXT, ODD, max_size=2))
def test_a_commands_values_cross_the_wire_unchanged(text, schema):
    request = AskRequest(prompt=f"a{text}", system=text, schema=schema, files=(f"a{text}",))
    values = [request, Progress(Seat("codex"), "text", text), text]
    *arrived, error = wire.unpack(wire.pack(*values, QuotaError(text, text)))
    assert arrived == values
    assert (type(error), error.cause) == (QuotaError, QuotaError(text).cause)
