"""Thinking that arrives in the answer's own text."""

import importlib.util
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import askllm
from askllm.providers import events
from askllm.providers.local import provider as local
from askllm.providers.thinking import ThinkingFilter
from askllm.providers.transcript import Transcript
from tests.mock.gateway import DONE, NO_OLLAMA_DETAILS, Canned, Gateway, chunk, event
from tests.support import programs

DRAFT = '{"findings": [{"title": "a \\" b"}, {"title": "c"}]}'
THOUGHTFUL = [
    f"<think>Perhaps {DRAFT}</think>\n\n",
    f"\n<think>\n```json\n{DRAFT}\n</think> ",
    "<think></think><thinking>again</thinking>\n",
    "<think>The code splits at `</think>`, and at '</think>'.</think>",
    "[THINK]hm[/THINK]",
    "◁think▷hm◁/think▷",
    "<|channel|>analysis<|message|>hm<|end|><|start|>assistant<|channel|>final<|message|>",
    f"Okay, so {DRAFT}\n</think>\n\n",
    f"Okay, so {DRAFT} </think>",
    f"It's this:\n```json\n{DRAFT}\n```</think>",
    "It cuts at `</think>`, which is fine.</think>",
    "</think>",
]
ANSWERS = [
    "  indented",
    "<thin",
    "<table></table>",
    "Models write <think>hm</think> first.",
    "Strip the </think> tag.",
    "Cut at `</think>`, at '</think>', at **</think>** and at (</think>).",
    "Like this:\n```\nhm\n</think>\n```\nDone.",
    "Like this:\n\n    </think>\n",
    '{"findings": [{"title": "It keeps\\n</think> in the text"}]}',
]


def filtered(*reported):
    transcript = Transcript()
    transcript.extend(ThinkingFilter().apply([*reported, events.Finished()]))
    return transcript.text


def however_cut(text):
    cuts = [[text], list(text), *([text[:at], text[at:]] for at in range(len(text)))]
    results = {filtered(*map(events.Text, pieces)) for pieces in cuts}
    return results | {filtered(events.Text(text), events.WholeText(text))}


@pytest.mark.parametrize("thinking", THOUGHTFUL)
def test_leading_thinking_is_left_out(thinking):
    assert however_cut(f"{thinking}No findings.</think>") == {"No findings.</think>"}


@pytest.mark.parametrize("answer", ANSWERS)
def test_an_answer_that_speaks_of_the_tags_is_whole(answer):
    assert however_cut(answer) == {answer}
    assert however_cut(f"<think>hm</think>\n{answer}") == {answer}


@given(
    st.lists(st.sampled_from(["<think>", "</think>", "<", "`", '"', " ", "\n", "a"]), max_size=9)
)
def test_the_pieces_make_no_difference(parts):
    assert len(however_cut("".join(parts))) == 1


def ollama_lines(text):
    lines = [*({"message": {"content": char}} for char in text), {"done": True}]
    return "".join(f"{json.dumps(line)}\n" for line in lines)


def responses_events(text):
    output = [{"content": [{"type": "output_text", "text": text}]}]
    deltas = "".join(event(type="response.output_text.delta", delta=char) for char in text)
    return deltas + event(type="response.completed", response={"output": output})


WIRES = {
    "team": lambda text: "".join(map(chunk, text)) + chunk(finish="stop") + DONE,
    "grok": responses_events,
    "ollama": ollama_lines,
}


@pytest.mark.parametrize("provider", WIRES)
async def test_every_api_leaves_it_out(world, provider):
    texts = ("<think>draft</think>\nyes", "draft\n</think>\nyes", "<think>draft")
    seen = []
    with Gateway() as server:
        server.pages = NO_OLLAMA_DETAILS
        server.replies += [Canned(WIRES[provider](text)) for text in texts]
        config = world.home / "config.toml"
        world.write(config, f'[providers.team]\nbase_url = "{server.url}"\nmodel = "m"\n')
        world.env |= {"ASK_GROK_BASE_URL": server.url, "OLLAMA_HOST": server.url}
        async with world.connect(ASK_LLM_CONFIG=str(config)) as llm:
            tagged = await llm.ask("hi", provider=provider, on_progress=seen.append)
            assert (tagged.text, (await llm.ask("hi", provider=provider)).text) == ("yes", "yes")
            with pytest.raises(askllm.BadOutputError, match="still thinking"):
                await llm.ask("hi", provider=provider)
    assert "".join(each.text for each in seen if each.kind == "text") == "yes"


async def test_the_embedded_model_leaves_it_out(world, monkeypatch):
    if not importlib.util.find_spec("mistralrs"):
        programs.skip("the embedded engine")
    replies = {"\n": ollama_lines(""), "{": ollama_lines("<think>draft</think>yes")}
    engine = f"import sys\nfor line in sys.stdin: print({replies!r}[line[0]], end='', flush=True)"
    world.write(world.home / "engine.py", engine)
    monkeypatch.setattr(local, "__file__", str(world.home / "provider.py"))
    async with world.connect() as llm:
        assert (await llm.ask("hi", provider="local")).text == "yes"
