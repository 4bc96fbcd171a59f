"""The prompt reaches the model as it was written."""

import pytest

from tests.mock import big_text
from tests.providers.paths import both_paths, each_wire, serving
from tests.support.world import CLI_SEATS, SEATS

DIFF = """--- a/app.py
+++ b/app.py
@@ -1,3 +1,4 @@ def main():
+@app.route( "/a" )  # mail a@b.example, \\@escaped
-\tx = a @ b
"""
UNCHANGED = [
    "- first point\n- second point",
    "--version",
    "review",
    '你好，世界 🎉 👩‍👩‍👧 \u2028 $(echo no) `echo no` %PATH% "quoted"',
    "!ls",
    DIFF.strip(),
    big_text(99_999) + ".",
]


@pytest.mark.parametrize("seat", each_wire(SEATS))
async def test_prompts_arrive_unchanged_and_a_slash_command_is_only_text(world, mock, seat):
    commands = ["/init", "\n/help"] if seat in CLI_SEATS else []
    commands += ["$init", " \ufeff/init"] if seat == "gemini" else []
    async with serving(world, seat) as server:
        for prompt in UNCHANGED:
            mock.requests.clear()
            result = await server.ask(seat, prompt)
            assert result.fields["response"] == "ok"
            arrived = prompt in mock.asked()[-1].text.replace("\r", "")
            assert arrived, prompt[:80]

        for prompt in commands:
            mock.requests.clear()
            assert (await server.ask(seat, prompt)).fields["response"] == "ok"
            expected = prompt.strip() if seat == "codex" else f"Request:\n{prompt}"
            assert expected in mock.asked()[-1].text
    assert list(world.project.iterdir()) == []


@pytest.mark.parametrize("seat", both_paths(CLI_SEATS))
async def test_no_cli_pulls_in_a_file_because_of_an_at_sign(world, mock, seat):
    outside = world.write(world.home / "diary.txt", "dear diary")
    world.write(".env", "dear diary")
    spaced = world.write(world.home / "my diary.txt", "dear diary")
    mentions = [
        f"@{outside}",
        f"(@{outside}),",
        f"@{outside}:1",
        "@~/diary.txt",
        "@../../diary.txt",  # from the folder where the CLI starts
    ]
    prompt = f"Look at {' and '.join(mentions)} and @nothing.txt"
    prompt += f""" or @"{spaced}" or @'{spaced}' or @{str(spaced).replace(" ", chr(92) + " ")}"""
    async with serving(world, seat) as server:
        assert (await server.ask(seat, prompt)).fields["response"] == "ok"

    assert not any("dear diary" in str(request.body) for request in mock.requests)
    if seat == "grok@grok-cli":
        prompt = prompt.replace("@", "@\u2060", len(mentions))
    assert prompt in mock.asked()[-1].text
