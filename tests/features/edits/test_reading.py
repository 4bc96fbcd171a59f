"""Reading edits from an answer, comparing them with the files, and cutting them into chunks."""

import json
import os

import pytest

from askllm.core.answer import Answer, Usage
from askllm.core.errors import BadOutputError
from askllm.features.edits import as_blocks
from askllm.features.edits.result import Edit, chunked
from askllm.features.edits.run import compare, proposal_in
from askllm.features.edits.wording import Chunk, chunk_fields, chunk_text


def block(place, old, new, fence="```"):
    return f"**FILE: {place}**\n{fence}\nOLD:\n{old}\nNEW:\n{new}\n{fence}\n"


def answer(text, provider="gemini", **more):
    usage = Usage(provider=provider, model="m", duration_ms=1)
    return Answer(provider=provider, text=text, model="m", usage=usage, **more)


def edit(file="a.py", old="", new="x"):
    return Edit(file=file, old_code=old, new_code=new)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("new", "fence", "check"),
    [
        ("Run:\n```sh\nmake\n```\nThen wait.", "```", None),
        ("Run:\n```\nmake\n```\nThen wait.", "````", None),
        ("Run:\n```\nmake\n```\nThen wait.", "```", "unclear"),
        ("NEW:\nThen wait.", "```", "unclear"),
    ],
)
def test_a_fence_in_the_new_text_never_cuts_it(new, fence, check, newline):
    text = f"Two changes.\n\n{block('README.md:3', 'Run.', new, fence)}\n{block('b.py', 'b', '')}"
    text += "Check it with:\n```sh\nmake test\n```\n"
    first, second = as_blocks.read(text.replace("\n", newline)).edits
    assert (first.file, first.start_line, first.old_code) == ("README.md", 3, "Run.")
    assert (first.new_code, first.check) == (new, check)
    assert second == edit("b.py", "b", "")


def test_an_edit_that_was_cut_off_is_left_out_and_the_result_is_partial(tmp_path):
    text = block("new.py", "", "a") + block("b.py", "b", "half").removesuffix("\n```\n")
    proposal = proposal_in(answer(text), tmp_path)
    fields = chunk_fields(Chunk(proposal, proposal.edits))
    assert [item["file"] for item in fields["edits"]] == ["new.py"]
    assert fields["status"] == "partial"
    assert "b.py is incomplete" in fields["warnings"][0]


@pytest.mark.parametrize(
    "unreadable",
    [
        answer("I would rename it.", "codex"),
        answer('{"edits": [{"file": "a.py", "oldCode": "a", "newC', "codex"),
        answer('{"edits": [{"file": "a.py"}]}', "codex"),
        answer('{"edits": [{"file": "", "oldCode": "a", "newCode": "b"}]}', "codex"),
        answer("**FILE: a.py:1**\nRename it."),
        answer("Let me look at", status="partial"),
    ],
)
def test_an_unreadable_answer_is_an_error_that_quotes_it(tmp_path, unreadable):
    with pytest.raises(BadOutputError) as raised:
        proposal_in(unreadable, tmp_path)
    assert unreadable.text in str(raised.value)


def test_json_is_found_among_prose_and_an_empty_list_is_no_edits(tmp_path):
    item = {"file": "a.md", "oldCode": "", "newCode": "} ``` {", "startLine": None}
    text = f"Use {{braces}}:\n```json\n{json.dumps({'edits': [item]})}\n```"
    proposal = proposal_in(answer(text, "codex"), tmp_path)
    assert "\n````\n} ``` {\n````" in chunk_text(Chunk(proposal, proposal.edits))
    empty = proposal_in(answer('{"edits": []}', "codex"), tmp_path)
    assert "No edits were found" in chunk_text(Chunk(empty, ()))


@pytest.mark.parametrize(
    ("encoding", "newline"),
    [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("cp1252", "\n")],
)
def test_each_edit_is_compared_with_its_file_however_it_was_saved(tmp_path, encoding, newline):
    content = "one\ncafé\ntwo\naaa\n".replace("\n", newline).encode(encoding)
    (tmp_path / "a.py").write_bytes(content)
    olds = ["café\ntwo", "three", "aa", "", "café", "one\nx"]
    found = compare([edit(old=old) for old in olds], tmp_path)
    checks = ["matches", "missing", "repeated", "no-old-text", "missing", "matches"]
    assert [item.check for item in found] == checks
    assert found[0].start_line == 2
    assert (tmp_path / "a.py").read_bytes() == content


def test_only_files_in_the_workspace_are_read(world):
    (world.project / "link").symlink_to(world.write(world.home / "key", "secret"))
    os.mkfifo(world.project / "pipe")
    paths = [
        "link",
        "../home/key",
        str(world.home / "key"),
        "pipe",
        ".",
        "absent",
        "a\0",
        "x" * 5000,
    ]
    found = compare([edit(path, "secret") for path in paths], world.project)
    assert [item.check for item in found] == ["outside"] * 3 + ["unreadable"] * 5


def test_a_files_edits_stay_together_unless_they_alone_fill_a_chunk():
    sizes = [("a", 6), ("b", 6), ("a", 6), ("b", 6), ("c", 9), ("c", 9), ("c", 30), ("d", 1)]
    chunks = chunked([edit(file, new="x" * size * 1000) for file, size in sizes])
    assert ["".join(item.file for item in chunk) for chunk in chunks] == [
        "aa",
        "bb",
        "cc",
        "c",
        "d",
    ]


def part(side, file, code):
    return f"{side} * {file} 'start:' 7\n{code}\n// 'end:' 8\n"


@pytest.mark.parametrize(
    ("rest", "status"),
    [
        ("That is all.", "complete"),
        (part("/old/", "b.py", "b") + part("\\new\\", "c.py", "c"), "partial"),
        (part("/old/", "b.py", "b") + "\\new\\ * b.py 'start:' 7\nhalf", "partial"),
    ],
)
def test_geminis_other_form_is_read_and_only_whole_pairs_count(tmp_path, rest, status):
    (tmp_path / "my a.py").write_text("def f():\n    x = 1\n")
    text = part("/old/", "my a.py", "    x = 1") + part(
        "\\new\\", "my a.py", "    x = 2\n    y = 3"
    )
    proposal = proposal_in(answer(f"Try this.\n{text}\n{rest}"), tmp_path)
    (only,) = proposal.edits
    assert (only.old_code, only.new_code) == ("    x = 1", "    x = 2\n    y = 3")
    assert (only.check, only.start_line, proposal.status) == ("matches", 2, status)
