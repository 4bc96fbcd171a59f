"""What version 1 of the state holds must stay readable. A new layout takes a new version."""

import hashlib
import json

from askllm.pair import consent, pause
from askllm.pair.ledger import Ledger, Spent
from askllm.pair.records import h16
from askllm.pair.session import Session
from tests.pair.host import BUG, FIXED, TITLE
from tests.store.formats import stored as fixtures

DIGEST = hashlib.sha256(BUG.encode()).hexdigest()


def finding(name):
    return {"severity": "high", "text": "Skips one", "hash": name, "anchors": [name]}


def test_version_1(world, host):
    host.mark()
    file, project = str(world.write("cart.py", BUG)), host.project
    review = {"path": "cart.py", "content_hash": DIGEST, "sessions": ["s"], "streaks": {}}
    edit = {"file": file, "tool": "Edit", "host": "", "stamp": "1", "landmarks": ""}
    verdict = {"message": "A verdict", "findings": True, "file": file, "content_hash": DIGEST}
    paused = {"v": 1, "kind": "quota", "reason": "", "reset_hint": "at 8", "version": "0.1.0"}
    stored = {
        f"v1/reviews/{h16('cart.py')}.json": review | {"findings": [finding("a"), finding("b")]},
        "v1/acks/b.json": {"hash": "b", "severity": "high", "reason": "Meant", "ts": "2026-01-01"},
        "v1/spent.json": {"calls": 1, "input_tokens": 2, "cached_tokens": 3, "output_tokens": 4},
        f"v1/sessions/s/edits/{h16(file)}.json": edit,
        f"v1/sessions/s/pending/{h16(file)}.json": verdict,
        "paused": paused | {"at": 1.0, "until": 2.0},
    }
    for name, value in stored.items():
        world.write(f".codex-pair/state/{name}", json.dumps(value))
    allowed = {"root": str(project.root), "allowed": True, "at": "2026-01-01T00:00:00.000Z"}
    allowed["reviewer"] = "ollama"
    decision = world.home / f"state/pair/{h16(str(project.root))}.consent-v1.json"
    world.write(decision, json.dumps(allowed))

    ledger, session = Ledger(project), Session(project, "s")
    assert [(one.hash, one.is_unfounded) for _, one in ledger.open_findings()] == [("a", False)]
    assert ledger.spent() == Spent(1, 2, 3, 4)
    assert [one.file for one in session.edits()] == [file]
    assert [one.message for one in session.drain()] == ["A verdict"]
    assert pause.current(project).reset_hint == "at 8"
    assert consent.objection(project, explicit_only=True) == ""


def test_what_the_released_hooks_wrote_shows_what_it_did_and_goes_on(world, mock, host):
    then = json.loads((fixtures.HERE / "pairing-1.json").read_text("utf-8"))
    for name in fixtures.EDITED:
        world.write(name, BUG)
    fixtures.restore_pairing(world, then["files"])
    now = fixtures.pairing_status(world)
    now["pause"]["at"] = then["status"]["pause"]["at"]  # of a manual pause, its file's own time
    for defaults in (now, then["status"]):  # which are not stored
        del defaults["settings"], defaults["reviewer"]
    assert fixtures.known_to(then["status"], now) == then["status"]

    assert (host.edit("till.py"), mock.asked()) == ({}, [])
    assert world.run("pair", "resume").returncode == 0
    assert TITLE not in host.edit("cart.py", f"{BUG}# Still accepted.\n").get("systemMessage", "")
    host.edit("till.py", FIXED)
    now = fixtures.pairing_status(world)
    assert (now["state"], now["openFindings"], now["spent"]["calls"]) == ("active", [], 4)
