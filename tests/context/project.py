"""A real git repository in the world's project."""

import hashlib
import subprocess

from askllm.context.collect import collect_within_budget
from askllm.context.selection import Selection
from askllm.core.settings import Settings


class Project:
    def __init__(self, world, folder=None):
        self.world = world
        self.root = folder or world.project
        self.root.mkdir(parents=True, exist_ok=True)
        self.git("init", "-q", "-b", "main")

    def git(self, *arguments, check=True):
        settings = [
            "user.name=Test",
            "user.email=test@example.invalid",
            "protocol.file.allow=always",
        ]
        argv = ["git", *(word for setting in settings for word in ("-c", setting)), *arguments]
        done = subprocess.run(argv, cwd=self.root, env=self.world.env, capture_output=True)
        assert not (check and done.returncode), done.stderr
        return done.stdout.decode(errors="replace")

    def write(self, files):
        for path, content in files.items():
            self.world.write(self.root / path, content)

    def commit(self, files=None):
        self.write(files or {})
        self.git("add", "-A", "-f")
        self.git("commit", "-q", "--allow-empty", "-m", "A change")
        return self.git("rev-parse", "HEAD").strip()

    def snapshot(self):
        """Every byte and date in the folder, `.git` included."""
        files = (path for path in self.root.rglob("*") if path.is_file())
        return {
            path: (hashlib.sha256(path.read_bytes()).digest(), path.stat().st_mtime_ns)
            for path in files
        }

    async def collect(self, *files, diff=None, patch=None, prompt="", within="", **env):
        settings, selection = Settings(self.world.env | env), Selection(files, diff, patch)
        return await collect_within_budget(settings, self.root / within, selection, prompt=prompt)


def bodies(attachment):
    return {piece.path: piece.body for piece in attachment.pieces}


def reasons(attachment):
    return {entry.path: entry.reason for entry in attachment.receipt.omitted}
