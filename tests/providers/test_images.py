"""An attached image's bytes reach the model, or the receipt says that they did not."""

import json

import pytest

import askllm
from askllm.providers.codex.wire import blind_models
from tests.mock.gateway import NO_OLLAMA_DETAILS, Canned, answer, refusal
from tests.providers.codex.support import choose, routes
from tests.support.images import GIF, JPEG, holds, png

SHOT = png()
CLEAN = json.dumps({"summary": "Fine.", "findings": []})


def reasons(receipt):
    return {one.path: one.reason for one in receipt.omitted}


@pytest.fixture(autouse=True)
def files(world):
    for name, content in {"shot.png": SHOT, "photo.jpg": JPEG, "a.css": "a {}\n"}.items():
        world.write(name, content)


@pytest.mark.parametrize("seat", ["codex", "claude", "gemini"])
async def test_a_real_cli_passes_images_on_in_a_new_and_a_resumed_session(world, mock, seat):
    world.install(seat)
    async with world.connect() as llm:
        first = await llm.ask("See @shot.png", provider=seat, session_id="")
        assert holds(mock.asked()[-1], SHOT)
        await llm.ask("And @photo.jpg", provider=seat, session_id=first.session_id)
    assert holds(mock.asked()[-1], JPEG)
    assert [(one.path, one.bytes) for one in first.context.sent] == [("shot.png", len(SHOT))]
    assert list((world.home / "tmp").glob("askllm-*")) == []


async def test_so_does_codexs_app_server(world, mock, monkeypatch):
    world.install("codex")
    choose("warm", world, monkeypatch)
    async with world.connect() as llm:
        await llm.ask("See @shot.png", provider="codex")
    assert routes(mock) == ["warm"]
    assert holds(mock.asked()[-1], SHOT)


async def test_a_model_that_codex_would_hide_images_from_is_not_asked(world):
    listing = json.dumps({"models": [{"slug": "words", "input_modalities": ["text"]}]})
    world.stand_in("codex", f"print({listing!r})")
    async with world.connect() as llm:
        with pytest.raises(askllm.AskError, match=r"shot.png \(no-vision\)"):
            await llm.ask("See @shot.png", provider="codex", model="words")
    assert blind_models('{"models": [{"slug": "unsaid"}]}') == []


async def test_each_seat_of_a_panel_gets_what_it_takes(world, mock, gateway, team):
    world.write("loop.gif", GIF)
    seats, files = "team,grok@xai-api,ollama", ["shot.png", "loop.gif", "a.css"]
    async with world.connect() as llm:
        panel = await llm.ask_many("Look", providers=seats, files=files)
        with pytest.raises(askllm.AskError, match="ask one that takes images"):
            await llm.ask("Look", provider="ollama", files=files[:1])
    _, grok, ollama = answers = [one.answer for one in panel.outcomes]
    assert [reasons(one.context) for one in answers] == [
        {},
        {"loop.gif": "image-type"},
        {"shot.png": "no-vision", "loop.gif": "no-vision"},
    ]
    assert "loop.gif" in grok.warnings[0]
    assert "takes no images" in ollama.warnings[0]
    asked = [*gateway.requests, *sorted(mock.asked(), key=lambda one: one.vendor == "ollama")]
    got = [(holds(one, SHOT), holds(one, GIF)) for one in asked]
    assert got == [(True, True), (True, False), (False, False)]


async def test_ollama_gets_an_image_if_the_model_has_vision(world, gateway):
    gateway.pages = NO_OLLAMA_DETAILS | {"/api/show": Canned('{"capabilities": ["vision"]}')}
    gateway.pages["/api/chat"] = Canned('{"message": {"content": "ok"}, "done": true}\n')
    async with world.connect(OLLAMA_HOST=gateway.url) as llm:
        await llm.ask("See @shot.png", provider="ollama")
    assert holds(gateway.requests[-1], SHOT)


async def test_a_server_that_refuses_images_is_asked_without_unless_they_are_all(
    world, gateway, team
):
    no = refusal(404, "No endpoints found that support image input")
    gateway.replies = [no, answer(), no, no, answer(CLEAN), answer(CLEAN)]
    async with world.connect() as llm:
        said = await llm.ask("See @shot.png and @a.css", provider="team")
        with pytest.raises(askllm.AskError, match=r"cannot be shown shot.png"):
            await llm.ask("See @shot.png", provider="team")
        options = {"providers": "team", "files": ["shot.png", "a.css"], "browse": "none"}
        blind, again = await llm.review(**options), await llm.review(**options)
    assert reasons(said.context) == {"shot.png": "no-vision"}
    assert "without seeing shot.png" in said.warnings[0]
    assert (blind.status, again.status) == ("partial", "complete")
    assert [holds(one, SHOT) for one in gateway.requests] == [True, False, True, True, False, True]


async def test_a_follow_up_reads_the_image_again_and_none_is_stored(world, gateway, team):
    async with world.connect() as llm:
        first = await llm.ask("See @shot.png", provider="team", session_id="")
        await llm.ask("More", continue_from=first.job_id)
        by_id = await llm.ask("More", provider="team", session_id=first.session_id)
        (world.project / "shot.png").unlink()
        late = await llm.ask("Again", continue_from=first.job_id)
    assert [holds(one, SHOT) for one in gateway.requests] == [True, True, False, False]
    assert "not kept in a session" in by_id.warnings[0]
    assert "no longer to be had: shot.png" in late.warnings[0]
    stored = b"".join(f.read_bytes() for f in (world.home / "state").rglob("*") if f.is_file())
    assert b"shot.png" in stored
    assert b"IHDR" not in stored
    assert b"iVBORw0KGgo" not in stored


async def test_a_reviews_answer_is_reused_only_for_the_same_image(world, gateway, team):
    gateway.replies = [answer(CLEAN)] * 3
    options = {"providers": "team", "files": ["shot.png"]}
    async with world.connect() as llm:
        assert (await llm.review(**options, dry_run=True)).estimate.tokens > 2000
        await llm.review(**options)
        await llm.review(**options)
        world.write("shot.png", png(1))
        await llm.review(**options)
    assert [holds(one, png(1)) for one in gateway.requests] == [False, True]
