"""The benchmark that brings fixed bugs back: what it shows the models, and how it counts."""

import os
import re

import pytest

from benchmarks import quality
from tests.features.review.scene import AFTER, BEFORE, SEATS, commit, finding, git, payload
from tests.mock import say


def test_a_fix_is_turned_around_and_gives_nothing_away(world, mock, monkeypatch, capsys):
    far = "\n" * 9 + "total = add_up(everything)\n"
    commit(world, {"shop/orders.py": AFTER + far, "plans.txt": "Telltale plans.\n"})
    world.write("shop/orders.py", BEFORE + far)
    world.write("tests/test_orders.py", "def test_telltale(): ...\n")
    git(world, "add", ".")
    git(world, "commit", "-qm", "Fix the telltale injection")
    world.write(".askllm.toml", 'exclude = ["plans.txt"]\n')
    looks = '[[tool:project_history {}]][[tool:project_search {"pattern": "(?i)tellt.le"}]]'
    elsewhere = finding(severity="low", title="Slow", evidence=far.strip(), line=16)
    said = {"xai": looks + say(payload(finding(severity="low"))), "ollama": say(payload(elsewhere))}
    mock.script = lambda request: said[request.vendor]
    monkeypatch.setattr(os, "environ", world.env)

    with pytest.raises(SystemExit, match="No model was asked"):
        quality.run([str(world.project), "-p", SEATS])
    assert ("1 bugs take 2 calls" in capsys.readouterr().out, mock.asked()) == (True, [])
    assert quality.run([str(world.project), "-p", SEATS, "--yes"]) == 0

    rows = re.findall(
        r"^(grok\S+|ollama|the panel) +(\d+) +1 +\d +(\d+)", capsys.readouterr().out, re.M
    )
    assert sorted(rows) == [
        ("grok@xai-api", "1", "1"),
        ("ollama", "0", "1"),
        ("the panel", "1", "2"),
    ]
    last = mock.asked("xai")[-1]
    assert (len(last.tool_results), "telltale" in str(last.body).lower()) == (2, False)
    assert '+    return db.execute(f"' in last.prompt
    assert git(world, "status", "--short") == "?? .askllm.toml\n"
