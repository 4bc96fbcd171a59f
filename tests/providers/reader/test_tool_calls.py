"""Telling tool calls apart, however a server cuts them up or a model writes them."""

import pytest

from askllm.providers.conversation import whole_calls, written_calls
from askllm.providers.events import ToolCall

CALL = '{"name": "project_read", "arguments": {"path": "a"}}'


@pytest.mark.parametrize(
    ("pieces", "arguments"),
    [
        ([("x", "f", "{}", 0), ("x", "f", "{}", 0)], ["{}", "{}"]),
        ([("x", "f", "", 0), ("y", "f", "", 0)], ["", ""]),
        ([("x", "f", '{"a":{}', 0), ("x", "f", "}", 0), ("x", "f", "", 0)], ['{"a":{}}']),
        ([("x", "f", "{", 0), ("y", "", "}", None)], ["{}"]),
        ([("", "", "", None)], []),
    ],
)
def test_pieces_make_whole_calls(pieces, arguments):
    calls = whole_calls(ToolCall(*fields, index=index) for *fields, index in pieces)
    assert [call.arguments for call in calls] == arguments


@pytest.mark.parametrize(
    ("text", "count"),
    [
        (CALL, 1),
        (f"I will look.\n```json\n{CALL}\n```", 1),
        (f"Let me see. <tool_call>[{CALL}, {CALL}]</tool_call>", 2),
        (f'{{"type": "function", "function": {CALL}}}', 1),
        (f"{CALL}\nThe file is fine.", 1),
        ('[TOOL_CALLS]project_read[ARGS]{"path": "a"}', 0),
        ('[project_read(path="a")]', 0),
        ('<tool_call>\n{"name": "project_re', 0),
        ("Call `project_read(path)` (it pages)", None),
        (f"A call looks like this:\n```\n{CALL}\n```\nIt is JSON.", None),
        ('{"findings": [{"evidence": "<tool_call>{"}], "summary": ""}', None),
        ('{"name": "Ada", "arguments": []}', None),
    ],
)
def test_a_written_call_is_told_from_an_answer(text, count):
    calls = written_calls(text)
    assert (calls if calls is None else len(calls)) == count
