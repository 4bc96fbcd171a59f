"""What is written as an edit, a diff or front matter is read back as it was meant."""

import difflib
import json
import re

from hypothesis import given
from hypothesis import strategies as st

from askllm.context.patch import parse_patch
from askllm.features.edits import as_blocks, as_json
from askllm.features.edits.result import Edit, chunked
from askllm.pair import front_matter

LINE = st.text(st.characters(codec="utf-8", exclude_characters="\r\n\ufeff"), max_size=8)
AWKWARD = ["```", "```python", "````", "OLD:", "  x", "", "-- a", "++ b", "@@ -1 +1 @@", "\\ x"]
LINES = st.lists(st.sampled_from(AWKWARD) | LINE, max_size=6)
CODE = LINES.map(lambda lines: "\n".join(lines).rstrip())
EDITS = st.lists(
    st.builds(
        Edit,
        file=st.sampled_from(["a.py", "my dir/b.py", "C:/c.py", "é.md"]),
        old_code=CODE,
        new_code=CODE,
        start_line=st.none() | st.integers(1, 10**6),
    ),
    max_size=3,
)


def block(edit):
    body = "\n".join(filter(None, ("OLD:", edit.old_code, "NEW:", edit.new_code)))
    fence = "`" * (1 + max(map(len, re.findall("`+", f"`` {body}"))))
    place = f"{edit.file}:{edit.start_line}" if edit.start_line else edit.file
    return f"**FILE: {place}**\n{fence}\n{body}\n{fence}\n"


@given(EDITS, st.sampled_from(["\n", "\r\n"]))
def test_edit_blocks_are_read_back(edits, newline):
    text = "Here you are.\n\n" + "And then:\n".join(map(block, edits))
    reading = as_blocks.read(text.replace("\n", newline))
    assert (list(reading.edits), reading.problems) == (edits, ())


@given(EDITS, st.data())
def test_an_answer_cut_anywhere_yields_no_wrong_edit_unmarked(edits, data):
    text = "".join(map(block, edits))
    found = as_blocks.read(text[: data.draw(st.integers(0, len(text)))]).edits
    assert all(got == meant or got.check for got, meant in zip(found, edits, strict=False))
    assert len(found) <= len(edits)


@given(EDITS, st.sampled_from(["", "```json\n", 'The form is {"edits": ...}, so: ']))
def test_edits_in_json_are_read_back(edits, preamble):
    items = [
        {"file": e.file, "oldCode": e.old_code, "newCode": e.new_code, "startLine": e.start_line}
        for e in edits
    ]
    assert list(as_json.read(f"{preamble}{json.dumps({'edits': items})} Done.").edits) == edits


@given(st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 30_000))))
def test_chunks_hold_each_edit_once_and_a_files_edits_in_order(sizes):
    edits = [Edit(file=file, old_code="", new_code="x" * size) for file, size in sizes]
    chunks = chunked(edits)
    assert all(chunks)
    for file in "abc":
        held = [edit for chunk in chunks for edit in chunk if edit.file == file]
        assert held == [edit for edit in edits if edit.file == file]


@given(st.lists(st.tuples(LINES, LINES), max_size=3), st.integers(0, 3), st.booleans())
def test_a_diffs_lines_have_the_numbers_that_they_have_in_the_files(files, context, crlf):
    files = {f"file {number}": pair for number, pair in enumerate(files) if pair[0] != pair[1]}
    patch = "".join(
        line + ("\r\n" if crlf else "\n")
        for name, (old, new) in files.items()
        for line in difflib.unified_diff(old, new, f"a/{name}", f"b/{name}", n=context, lineterm="")
    )
    changes = parse_patch(patch.encode())
    assert [change.new for change in changes] == list(files)
    for change in changes:
        old, new = files[change.new]
        lines = [line for hunk in change.hunks for line in hunk]
        for line in lines:
            assert line.text == (old if line.mark == "-" else new)[line.number - 1]
        marks = [line.mark for line in lines]
        assert marks.count("+") - marks.count("-") == len(new) - len(old)


WORD = st.text("abcé日-_./:", min_size=1, max_size=8)


@given(
    st.dictionaries(st.text("abc_", min_size=1), WORD, max_size=4),
    st.lists(st.sampled_from(["Notes é", "---", "a: b", "# Title"]), max_size=3),
    st.sampled_from(["{}", '"{}"', "'{}'", "“{}”", "{}  # why", "\t{} "]),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]),
)
def test_front_matter_means_the_same_however_it_is_saved(entries, body, form, newline, encoding):
    lines = ["---", *(f"{key}: {form.format(value)}" for key, value in entries.items()), "---"]
    document = front_matter.parse(newline.join([*lines, *body]).encode(encoding))
    assert {entry.key: entry.value for entry in document.entries} == entries
    assert (document.body, document.warnings) == ("\n".join(body), [])


@given(st.lists(st.sampled_from([b"---\n", b"a: b\n", b"\xff\xfe", b"\0"]) | st.binary(max_size=4)))
def test_any_bytes_are_front_matter_whose_entries_stand_on_their_lines(pieces):
    lines = front_matter.text_lines(b"".join(pieces))
    for entry in front_matter.parse(b"".join(pieces)).entries:
        assert entry.key in lines[entry.line - 1]
        assert entry.value in lines[entry.line - 1]
