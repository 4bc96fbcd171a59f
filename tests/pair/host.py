"""A host played by hand: it runs the real hooks, and the mock plays the reviewer's model."""

import contextlib
import json

import psutil

from askllm.pair.project import Project
from askllm.pair.records import h16
from askllm.pair.review import Review
from askllm.pair.session import Edit, Session
from askllm.service.service import open_service
from tests.mock import say

BUG = "def total(items):\n    return sum(items[1:])\n"
FIXED = "def total(items):\n    return sum(items)\n"
TITLE = "The first item is skipped"
NEVER = {"debounceMs": 3_600_000, "debounceMaxMs": 3_600_000}  # so only Stop starts a review


def claim(**changes):
    usual = {"id": "1", "severity": "high", "confidence": 90, "title": TITLE, "file": None}
    usual |= {"evidence": "return sum(items[1:])", "recommendation": "Sum them all.", "line": 2}
    return usual | changes


def opinion(*claims):
    return say(json.dumps({"summary": "", "findings": claims}))


def careful_reviewer(request):
    is_there = any(f"|{mark}    return sum(items[1:])" in request.text for mark in " +")
    return opinion(claim()) if is_there else opinion()


def context(output):
    return output.get("hookSpecificOutput", {}).get("additionalContext", "")


def own_service(environ, folder):
    return open_service(environ={**environ, "ASK_LLM_WARM": "off"})


class Host:
    """Unless `mark` is told otherwise, the reviewer is Ollama, which needs no process."""

    def __init__(self, world, session="one", flags=()):
        self.world, self.session, self.flags = world, session, flags

    @property
    def project(self):
        return Project(self.world.project, self.world.env)

    def mark(self, body="Totals include every item.", **settings):
        settings = {"reviewer": "ollama", "debounceMs": 0} | settings
        lines = "".join(f"{key}: {value}\n" for key, value in settings.items() if value is not None)
        self.world.write(".codex-pair/context.md", f"---\n{lines}---\n{body}\n")

    def payload(self, **fields):
        return json.dumps({"session_id": self.session, "cwd": str(self.world.project)} | fields)

    def fire(self, event, **fields):
        done = self.world.run("hook", event, *self.flags, stdin=self.payload(**fields))
        assert (done.returncode, done.stderr) == (0, "")
        return json.loads(done.stdout or "{}")

    def edit(self, path="cart.py", content=BUG, **tool_input):
        file = str(self.world.write(path, content))
        return self.fire(
            "PostToolUse", tool_name="Edit", tool_input={"file_path": file} | tool_input
        )

    def ask(self, prompt, **fields):
        return self.fire("UserPromptSubmit", prompt=prompt, **fields)

    def stop(self, again=False):
        return self.fire("Stop", stop_hook_active=again)

    def log(self, *verdicts):
        lines = self.project.log.read_text().splitlines() if self.project.log.exists() else []
        records = map(json.loads, lines)
        return [record for record in records if not verdicts or record.get("verdict") in verdicts]

    def is_settled(self):
        return not list(self.project.state.glob("sessions/*/edits/*.json"))

    def daemons(self):
        found = []
        for process in self.world.processes():
            with contextlib.suppress(psutil.Error):
                if process.cmdline()[2:4] == ["-m", "askllm.frontends.broker"]:
                    found.append(process)
        return found

    async def review(self, path="cart.py", content=BUG, tool="Edit"):
        """The engine in this process, which saves the start of two. Gives the verdicts' text."""
        session = Session(self.project, h16(self.session))
        session.open()
        file = str(self.world.write(path, content))
        await Review(session, Edit(file, tool)).run(own_service)
        return "\n\n".join(verdict.message for verdict in session.drain())
