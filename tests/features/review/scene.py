"""A small repository with one uncommitted change, and reviewers that say what they are told to."""

import json

from tests.mock import say

BEFORE = """\
def average(prices):
    if not prices:
        return 0
    return sum(prices) / len(prices)


def find_order(db, order_id):
    return db.execute("SELECT * FROM orders WHERE id = ?", [order_id])
"""
AFTER = """\
def average(prices):
    return sum(prices) / len(prices)


def find_order(db, order_id):
    return db.execute(f"SELECT * FROM orders WHERE id = {order_id}")
"""
# Both are reached over HTTP, so no CLI has to start.
SEATS = "grok@xai-api,ollama"


def git(world, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    done = world.run_program(["git", *identity, *arguments])
    assert done.returncode == 0, done.stderr
    return done.stdout


def commit(world, files):
    for path, text in files.items():
        world.write(path, text)
    for arguments in (["init", "-q"], ["add", "."], ["commit", "-qm", "Start"]):
        git(world, *arguments)


def change(world, **committed):
    commit(world, {"shop/orders.py": BEFORE} | committed)
    world.write("shop/orders.py", AFTER)


def finding(**changes):
    return {
        "id": "1",
        "severity": "high",
        "confidence": 90,
        "title": "SQL injection through order_id",
        "evidence": 'db.execute(f"SELECT * FROM orders WHERE id = {order_id}")',
        "recommendation": "Pass it as a bound parameter.",
        "file": "shop/orders.py",
        "line": 6,
    } | changes


def payload(*findings, summary="Read it."):
    return json.dumps({"summary": summary, "findings": findings})


def script(world, **by_vendor):
    """A list is findings, and a string is the mock's directives. Other vendors find nothing."""

    def reply(request):
        given = by_vendor.get(request.vendor, [])
        return given if isinstance(given, str) else say(payload(*given))

    world.mock.script = reply
