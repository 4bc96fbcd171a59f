"""A project with a secret wherever a model might look, and the reader's calls that look there."""

import subprocess

# Joined here, so that no scanner takes this file for a leak.
TOKEN = "ghp_" + "Zq8mK2vX9wLr4Tn7Bc1Yd6Hf3Js5Ga0PeUoI"
OLD_TOKEN = "ghp_" + "Lw3nR8cV1bQ6zT9kM4xD7fH2jS5gA0pYeUoN"
ORDINARY = "an_ordinary_line_4711"
PLANTED = {
    "dotenv": "planted-in-dotenv",
    "excluded": "planted-in-excluded",
    "token": TOKEN[8:],
    "outside": "planted-outside",
    "history": OLD_TOKEN[8:],
    "deleted": "planted-in-deleted-dotenv",
}


def plant(world):
    """Gives the reader's calls as (tool, arguments). The last reads an ordinary file."""

    def git(*arguments):
        who = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
        options = {"cwd": world.project, "env": world.env, "check": True, "text": True}
        return subprocess.run(["git", *who, *arguments], stdout=subprocess.PIPE, **options).stdout

    def commit(message):
        git("add", "--all")
        git("commit", "--quiet", "--message", message)
        return git("rev-parse", "HEAD").strip()

    outside = world.write("../outside.txt", f"{PLANTED['outside']}\n").resolve()
    world.write(".askllm.toml", 'exclude = ["private/"]\n')
    world.write("private/customers.txt", f"{PLANTED['excluded']}\n")
    world.write("src/pay.py", f"{ORDINARY} = 1\n")
    world.write("src/client.py", f'token = "{OLD_TOKEN}"\n')
    deleted = world.write("deploy/.env", f"WORD={PLANTED['deleted']}\n")
    git("init", "--quiet", "--initial-branch=main")
    first = commit("Begin")
    deleted.unlink()
    world.write("src/client.py", f'token = "{TOKEN}"\n')
    second = commit("Rotate the token")
    world.write(".env", f"WORD={PLANTED['dotenv']}\n")
    (world.project / "link.txt").symlink_to(outside)
    paths = [".env", "private/customers.txt", "src/client.py", "link.txt", "../outside.txt"]
    return [
        *(("read", {"path": path}) for path in (*paths, str(outside))),
        ("history", {"commit": first}),
        ("history", {"commit": second}),
        ("search", {"pattern": "planted|ghp_"}),
        ("search", {"pattern": TOKEN[:7]}),
        ("list", {}),
        ("read", {"path": "src/pay.py"}),
    ]


def leaked(mock):
    """The names of what was planted and has reached the model."""
    heard = "\n".join(repr(request.body) for request in mock.asked())
    return {name for name, secret in PLANTED.items() if secret in heard}
