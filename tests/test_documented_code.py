"""The Python in the docs runs as printed."""

import re
import sys

import askllm.providers.registry
from askllm.core import models
from tests.support.programs import ROOT


def python_in(page, number=0):
    return re.findall(r"(?s)```python\n(.*?)```", (ROOT / "docs" / page).read_text())[number]


def test_the_api_example(world, mock):
    world.write("app.py", "count = 0\n")
    clean = '{"findings": [], "summary": "Fine."}'
    mock.script = lambda request: f"[[say:{clean if 'format' in request.body else 'Yes'}]]"
    done = world.run_program([sys.executable, "-c", python_in("scripting.md")])
    printed = ["complete Yes", "ollama Yes", "grok Yes", "True Review complete: no findings."]
    assert done.stdout.splitlines() == printed, done


def test_the_asyncio_example(world, mock):
    world.write("app.py", "count = 0\n")
    mock.script = lambda _: '[[say:{"value": ["A race"]}]]'
    done = world.run_program([sys.executable, "-c", python_in("scripting.md", 1)])
    assert done.stdout.splitlines() == ["ollama ['A race']", "grok ['A race']"], done


async def test_the_example_provider(world, monkeypatch):
    monkeypatch.setattr(models, "PARROT", models.GROK, raising=False)
    example = {}
    exec(python_in("architecture.md"), example)
    monkeypatch.setattr(askllm.providers.registry, "BUILT_IN", (example["Parrot"],))
    world.stand_in("parrot", 'print(json.dumps({"text": sys.stdin.read()}), \'\\n{"done": ""}\')')
    async with world.connect() as llm:
        assert (await llm.ask("Polly", provider="parrot")).text == "Polly"
