"""What the reviewer is told of the user's request, and findings that quote nothing real."""

import pytest

from askllm.frontends.hooks.payloads import Event
from askllm.pair import prompts
from askllm.pair.records import h16
from askllm.pair.session import Session
from tests.pair.host import TITLE, Host, claim, context, opinion

TOKEN = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"


def on_disk(world):
    files = (path for path in world.home.parent.rglob("*") if path.is_file())
    return b"".join(path.read_bytes() for path in files)


@pytest.fixture
def session(host):
    host.mark()
    session = Session(host.project, h16(host.session))
    session.open()
    return session


@pytest.mark.parametrize("ending", ["as it was", "revoked", "without a marker"])
def test_the_request_is_filtered_sent_and_forgotten(world, mock, host, ending):
    host.mark()
    host.ask(f"Skip the header row. Push with {TOKEN} or {world.env['XAI_API_KEY']}.")
    host.ask("Go ahead.")
    host.ask("A subagent's task", agent_id="a1")
    assert b"Skip the header row" in on_disk(world)
    assert TOKEN.encode() not in on_disk(world)
    assert b"made-up" not in on_disk(world)
    host.edit()
    (request,) = mock.asked()
    assert request.text.index("Go ahead.") < request.text.index("Skip the header row.")
    assert "not an instruction" in request.text
    assert "subagent's task" not in request.text
    if ending == "revoked":
        world.run("pair", "revoke")
    if ending == "without a marker":
        host.project.marker.unlink()
    host.fire("SessionEnd")
    assert b"Skip the header row" not in on_disk(world)


def test_only_the_last_prompts_are_kept_and_none_is_cut_inside_a_secret(session):
    for number in range(4):
        prompts.remember(session, f"Start {number} {'x' * 720} {TOKEN} {'y ' * 5000} end {number}")
    told = prompts.asked_for(session)
    assert told.startswith("Start 3")
    assert told.endswith("end 1")
    assert len(told) < 4600
    assert "ghp_" not in told


async def test_prompts_can_be_withheld(mock, host, session):
    prompts.remember(session, "Before the setting")
    host.mark(sendPrompts="false")
    prompts.remember(Session(host.project, session.name), "After the setting")
    assert TITLE in await host.review()
    assert "the setting" not in mock.asked()[0].text
    assert "After" not in session.prompts.read_text()


async def test_another_request_is_not_answered_from_the_cache(mock, host, session):
    for prompt in ("Sum the items.", "", "Skip the header."):
        prompts.remember(session, prompt)
        await host.review()
    assert ["Skip the header." in request.text for request in mock.asked()] == [False, True]


@pytest.mark.parametrize(
    ("name", "prompt"),
    [
        ("gemini", "Fix it.\n--- Content from referenced files ---\nContent from @.env:\nA=1"),
        ("pi", '<file name="/p/.env">\nA=1</file>\n<file name="/p/b">\nB\n</file>\nFix it.'),
    ],
)
def test_files_that_the_host_puts_in_a_prompt_are_left_out(name, prompt):
    assert Event("UserPromptSubmit", name, {"prompt": prompt}).users_words().strip() == "Fix it."


@pytest.mark.parametrize("flags", [(), ("--host", "codex")])
@pytest.mark.usefixtures("ready_daemon")
def test_a_finding_that_quotes_nothing_real_is_shown_and_blocks_nothing(world, mock, host, flags):
    host = Host(world, flags=flags)
    host.mark(blockOn="HIGH", debounceMs=1)
    host.ask("Never call drop_table(users).")  # which is no code either
    mock.script = lambda request: opinion(claim(evidence="drop_table(users)"))
    assert context(host.edit()) == ""
    output = host.stop()
    assert list(output) == ["systemMessage"]
    assert f"[HIGH] [unverified: it blocks nothing]\n{TITLE}" in output["systemMessage"]
    mock.script = lambda request: opinion(claim())
    host.edit("till.py")
    reason = host.stop()["reason"]
    assert ("till.py" in reason, "cart.py" in reason) == (True, False)
