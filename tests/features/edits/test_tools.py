"""The edit tools, through the real CLIs."""

import json

from tests.mock import big_text, say
from tests.support.servers import entry_point


async def test_codex_edits_keep_their_author_line_and_reason(world, mock):
    world.install("codex")
    source = world.write("a.py", "x = 1\ny = 2\ny = 2\n")
    reason = {"file": "a.py", "startLine": 9, "description": "Start from zero."}
    edits = [reason | {"oldCode": old, "newCode": "z = 0"} for old in ("x = 1", "y = 2", "w = 3")]
    mock.script = lambda request: say(json.dumps({"edits": edits}))
    async with world.serve(entry_point("ask-codex-mcp")) as server:
        result = await server.call("ask-codex-edit", prompt="Fix it.", sessionId="")
        mock.script = lambda request: say("Looks fine to me.")
        assert (await server.call("ask-codex-edit", prompt="Again.")).error_kind == "bad-output"
    assert [edit["check"] for edit in result.fields["edits"]] == ["matches", "repeated", "missing"]
    assert result.fields["edits"][0] == edits[0] | {"startLine": 1, "check": "matches"}
    assert result.text.startswith("[CHANGEMODE OUTPUT - Edits from Codex")
    assert "### Edit 1: a.py\n\nStart from zero.\n\nOld text, from line 1:" in result.text
    assert result.text.count("Do not apply") == 2
    assert result.text.endswith(f"[Thread ID: {result.fields['sessionId']}]")
    request = mock.asked("openai")[0]
    assert request.prompt == "Fix it."
    assert request.body["text"]["format"]["schema"]["required"] == ["edits"]
    assert source.read_text() == "x = 1\ny = 2\ny = 2\n"


async def test_gemini_edits_come_in_chunks_whose_key_is_no_path(world, mock):
    world.install("gemini")
    text = big_text(36_000)
    parts = {f"{n}.txt": text[n * 6000 :][:6000].strip() for n in range(6)}
    blocks = [f"**FILE: {name}:1**\n```\nOLD:\nNEW:\n{new}\n```" for name, new in parts.items()]
    mock.script = lambda request: say("\n".join(blocks))
    world.write("a.py", "kettle = True\n")
    mine = world.write(world.home / "tmp/mine.json", "{}")
    async with world.serve(entry_point("ask-gemini-mcp")) as server:
        first = await server.call("ask-gemini-edit", prompt="See file:a.py and file://b.")
        key = first.fields["cacheKey"]
        second = await server.call("fetch-chunk", cacheKey=key, chunkIndex=2)
        beyond = await server.call("fetch-chunk", cacheKey=key, chunkIndex=3)
        stray = await server.call("fetch-chunk", cacheKey="../mine", chunkIndex=1)
    assert "See @a.py and file://b." in mock.asked("gemini")[-1].text
    assert "kettle = True" in mock.asked("gemini")[-1].text
    assert first.text.startswith("[CHANGEMODE OUTPUT - Chunk 1 of 2]")
    assert "Total edits: 6\nFiles affected: 6\n- 0.txt: 1 edit\n" in first.text
    assert f"- **cacheKey**: `{key}`\n- **chunkIndex**: `2`" in first.text
    assert "### Edit 1: 3.txt" in second.text
    assert key == first.fields["jobId"]
    assert "cacheKey" not in second.text
    edits = first.fields["edits"] + second.fields["edits"]
    assert {edit["file"]: edit["newCode"] for edit in edits} == parts
    assert beyond.text.startswith("Invalid chunk index: 3")
    assert (stray.text[:11], stray["isError"]) == ("Cache miss:", False)
    assert mine.exists()
