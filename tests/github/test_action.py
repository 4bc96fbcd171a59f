"""action.yml, and the workflows in the docs. `make packaging` runs the step that installs."""

import json
import re
import shlex
import shutil
import sys
from pathlib import Path
from textwrap import indent

import pytest
import yaml

from tests.github import shop
from tests.github.runner import EXPRESSION, evaluated, run_action
from tests.support import programs
from tests.support.programs import ROOT
from tests.support.world import ASKLLM, KEYS

PLACEHOLDER = "OWNER/askllm@COMMIT"
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
WORKFLOW, UPLOAD = re.findall(r"(?s)```yaml\n(.*?)```", (ROOT / "docs/gate.md").read_text())


@pytest.fixture
def action(world, github):
    world.script(
        "askllm", f'#!/bin/sh\nPYTHONPATH="$PYTHONPATH:{ROOT}" exec {shlex.join(ASKLLM)} "$@"\n'
    )
    world.script("python", f'#!/bin/sh\nexec {sys.executable} "$@"\n')
    world.keep_only_keys()

    def run(pull, inputs, **env):
        shutil.rmtree(world.project)
        env = world.env | github.checkout(pull, world.project) | env
        env["RUNNER_TEMP"] = world.env["TMPDIR"]
        return run_action(ROOT, env, inputs, python={}, install={"bin": str(world.bin)})

    return run


def alerts(job):
    return json.loads(Path(job.outputs["sarif"]).read_text())["runs"][0]["results"]


def test_actionlint_passes_the_action_and_the_workflows(world):
    """It reads an action's inputs and outputs, but its steps only when they are a workflow's."""
    lint = [programs.need("actionlint"), "-shellcheck", programs.need("shellcheck")]
    world.run_program(["git", "init"])
    shutil.copy(ROOT / "action.yml", world.project)
    guide = WORKFLOW.replace(PLACEHOLDER, "./")
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    job = {"runs-on": "ubuntu-latest", "steps": ACTION["runs"]["steps"]}
    job["outputs"] = {name: output["value"] for name, output in ACTION["outputs"].items()}
    steps = {"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"action": job}}
    world.write(".github/workflows/steps.yml", yaml.safe_dump(steps))
    world.write(".github/workflows/guide.yml", guide)
    world.write(
        ".github/workflows/forks.yml", guide.replace("on: pull_request", "on: pull_request_target")
    )
    scanning = guide.replace("- uses: ./", "- id: askllm\n        uses: ./") + indent(
        UPLOAD, " " * 6
    )
    world.write(".github/workflows/scanning.yml", scanning)
    done = world.run_program(lint)
    assert (done.returncode, done.stdout + done.stderr) == (0, "")
    world.write(".github/workflows/guide.yml", guide.replace("fail-on", "fail-at"))
    assert 'input "fail-at" is not defined' in world.run_program(lint).stdout


def test_no_expression_is_pasted_into_a_script():
    assert not [step for step in ACTION["runs"]["steps"] if EXPRESSION.search(step.get("run", ""))]


def test_the_guide_s_workflow_reviews_and_runs_nothing_of_the_change(world, github, mock, action):
    pull, ran = shop.opened(github), world.home / "ran"
    trap = f"open({str(ran)!r}, 'w')\n"
    pull.push(dict.fromkeys(("sitecustomize.py", "json.py", "askllm/__init__.py"), trap))
    mock.script = shop.reviewer(pull)
    (step,) = yaml.safe_load(WORKFLOW)["jobs"]["review"]["steps"]
    secrets = {name: evaluated(text, {"secrets": KEYS}) for name, text in step["env"].items()}
    focus = f'--money "$(touch {ran})" `touch {ran}` \' *'

    job = action(pull, step["with"] | {"focus": focus}, PYTHONPATH=str(world.project), **secrets)

    assert (job.status, job.outputs["exit-status"], job.outputs["passed"]) == (1, "1", "false"), (
        job.log
    )
    assert (len(pull.review_comments), len(pull.comments)) == (3, 1)
    assert focus in mock.asked("anthropic")[0].prompt
    assert not ran.exists()
    assert shop.INVERTED["title"] in job.summary
    assert len(json.loads(Path(job.outputs["json"]).read_text())["findings"]) == 3
    assert len(alerts(job)) == 3

    pull.reply(pull.review_comments[0], "/askllm dismiss It is meant.")
    assert len(alerts(action(pull, step["with"] | {"since-last": "true"}, **secrets))) == 2
    assert len(mock.asked()) == 1


def test_the_other_inputs_and_the_base_s_rules_need_no_checkout(github, mock, action):
    rules = {".askllm.toml": 'exclude = ["private.txt"]\n', "AGENTS.md": "Money is in cents.\n"}
    github.commit(rules | {"private.txt": "Hush.\n"})
    pull = shop.opened(github)
    reads = "".join(
        f'[[tool:project_read {{"path": "{name}"}}]]' for name in ("README.md", "private.txt")
    )
    reviewer = shop.reviewer(pull, [shop.INJECTION, shop.DIVISION | {"confidence": 40}])
    mock.script = lambda request: reads + reviewer(request)
    inputs = {"providers": "grok", "fail-on": "low", "ignore": "single", "min-confidence": "50"}
    inputs |= {"effort": "low", "post": "false", "pr": "1"}

    job = action(github.open({"other.py": "n = 1\n"}), inputs, XAI_API_KEY="made-up")

    assert (job.status, job.outputs["passed"]) == (0, "true"), job.log
    review, asked = json.loads(Path(job.outputs["json"]).read_text()), mock.asked("xai")[-1]
    assert (review["pullRequest"]["number"], len(review["findings"]), review["hidden"]) == (1, 1, 1)
    assert pull.comments == pull.reviews == []
    assert asked.body["reasoning"]["effort"] == "low"
    assert "Money is in cents." in asked.prompt
    assert "A shop." in asked.tool_results[0]
    assert "withheld" in asked.tool_results[1]


def test_without_the_secret_the_job_fails_and_gives_no_sarif(github, action):
    job = action(shop.opened(github, fork=True), {"providers": "grok"}, XAI_API_KEY="")
    assert (job.status, job.outputs["passed"], job.outputs["sarif"]) == (3, "false", ""), job.log
    assert "XAI_API_KEY" in job.log + job.summary
    assert job.summary


def test_a_switch_is_true_or_false(github, action):
    job = action(shop.opened(github), {"post": "no"})
    assert (job.status, job.log) == (2, "::error::The input post must be true or false.\n")
