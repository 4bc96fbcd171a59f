"""Running action.yml as GitHub's runner does."""

import functools
import re
import subprocess
import tempfile
from pathlib import Path
from types import SimpleNamespace

import yaml

EXPRESSION = re.compile(r"\$\{\{ (.*?) \}\}")
BASH = ["bash", "--noprofile", "--norc", "-eo", "pipefail"]  # what `shell: bash` means


def evaluated(text, context):
    """Only names with dots. One that is not there is empty."""

    def value(found):
        assert re.fullmatch(r"[\w.-]+", found[1]), found[1]
        return functools.reduce(lambda at, n: at.get(n, {}), found[1].split("."), context) or ""

    return EXPRESSION.sub(value, text)


def run_action(folder, env, inputs=None, **done_already):
    """`done_already` gives the outputs of steps that are not to run, by their ids."""
    action = yaml.safe_load((folder / "action.yml").read_text())
    env = env | {"GITHUB_ACTION_PATH": str(folder)}
    context = {
        "github": {"token": env.pop("GITHUB_TOKEN", "")},  # a job has it in no variable
        "runner": {"temp": env["RUNNER_TEMP"]},
        "steps": {name: {"outputs": outputs} for name, outputs in done_already.items()},
    }
    assert (inputs or {}).keys() <= action["inputs"].keys()
    defaults = {n: evaluated(i.get("default", ""), context) for n, i in action["inputs"].items()}
    context["inputs"] = defaults | (inputs or {})
    job = SimpleNamespace(status=0, log="", summary="")
    for step in action["runs"]["steps"]:
        if step["id"] not in done_already and not job.status:
            _run_step(step, env, context, job)
    job.outputs = {name: evaluated(o["value"], context) for name, o in action["outputs"].items()}
    return job


def _run_step(step, env, context, job):
    assert step.keys() <= {"id", "name", "shell", "working-directory", "env", "run"}
    files = Path(tempfile.mkdtemp(dir=env["RUNNER_TEMP"]))
    script, output, summary = files / "step.sh", files / "output", files / "summary"
    script.write_text(evaluated(step["run"], context))
    output.touch()
    summary.touch()
    env = env | {name: evaluated(text, context) for name, text in step.get("env", {}).items()}
    env |= {"GITHUB_OUTPUT": str(output), "GITHUB_STEP_SUMMARY": str(summary)}
    folder = evaluated(step.get("working-directory", ""), context) or env["GITHUB_WORKSPACE"]
    options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    done = subprocess.run([*BASH, script], cwd=folder, env=env, text=True, **options)
    job.status = done.returncode
    job.log += done.stdout
    job.summary += summary.read_text()
    outputs = dict(line.split("=", 1) for line in output.read_text().splitlines())
    context["steps"][step["id"]] = {"outputs": outputs}
