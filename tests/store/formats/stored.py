"""A database and pairing's state as text files, and what the commands show of them."""

import contextlib
import copy
import json
import sqlite3
import time
from pathlib import Path

from askllm.pair.records import h16
from tests.features.review.scene import change, git

HERE = Path(__file__).parent
PROJECT = "/project"  # stands for the folder, which differs on every run
EDITED = ("cart.py", "till.py")
_TIMES = {"jobs": "started_at", "sessions": "updated_at", "usage": "at", "memories": "kept_at"}


def lay_out(world):
    """The repository that the fixtures were recorded in. Gives the world of its second worktree."""
    change(world, **{"a.py": "counter += 1\n"})
    second = copy.copy(world)
    second.project = Path(f"{world.project}-worktree")
    git(world, "worktree", "add", "-q", str(second.project))
    return second


def database(world):
    folder = Path(world.env["ASK_LLM_STATE_DIR"])
    folder.mkdir(exist_ok=True)
    return contextlib.closing(sqlite3.connect(folder / "askllm.db", isolation_level=None))


def _literal(value):
    if isinstance(value, bytes):
        return f"CAST({_literal(value.decode())} AS BLOB)"
    if isinstance(value, str):
        return "'" + value.replace("'", "''") + "'"
    return "NULL" if value is None else repr(value)


def dump(world):
    """`iterdump` would write the JSON in hexadecimal."""
    with database(world) as db:
        lines = [f"PRAGMA user_version = {db.execute('PRAGMA user_version').fetchone()[0]};"]
        for kind, name, sql in db.execute("SELECT type, name, sql FROM sqlite_master").fetchall():
            lines += [f"{sql};"] if sql else []
            for row in db.execute(f"SELECT * FROM {name}") if kind == "table" else ():
                lines.append(f"INSERT INTO {name} VALUES ({', '.join(map(_literal, row))});")
    return "\n".join(lines).replace(str(world.project), PROJECT) + "\n"


def restore(world, text):
    """As if it had just been written, so that nothing has expired."""
    with database(world) as db:
        db.executescript(text.replace(PROJECT, str(world.project)))
        for table, column in _TIMES.items():
            if f"CREATE TABLE {table} " not in text:
                continue
            shift = f"? - (SELECT max({column}) FROM {table})"
            db.execute(f"UPDATE {table} SET {column} = {column} + {shift}", (time.time(),))


def shown(world, run):
    def printed(*arguments):
        done = run(*arguments, "--json")
        assert done.stdout, done
        return json.loads(done.stdout.replace(str(world.project), PROJECT))

    ids = [job["jobId"] for job in printed("history", "--all", "-n", "100")["jobs"]]
    return {"jobs": {job: printed("show", job) for job in ids}, "usage": printed("usage")}


def _stand_ins(world):
    """Some files are named by the hash of a full path."""
    paths = {"project": world.project} | {name: world.project / name for name in EDITED}
    hashes = {h16(str(path)): f"<hash of {name}>" for name, path in paths.items()}
    return hashes | {str(world.project): PROJECT, str(world.home): "/<home>"}


def _swapped(text, pairs):
    for old, new in pairs:
        text = text.replace(old, new)
    return text


def pairing_files(world):
    folders = world.project / ".codex-pair", world.home / "state/pair"
    paths = sorted(path for folder in folders for path in folder.rglob("*") if path.is_file())
    text = json.dumps({str(path): path.read_text("utf-8") for path in paths})
    return json.loads(_swapped(text, _stand_ins(world).items()))


def restore_pairing(world, files):
    text = _swapped(json.dumps(files), [(new, old) for old, new in _stand_ins(world).items()])
    for path, content in json.loads(text).items():
        world.write(path, content)


def pairing_status(world):
    printed = world.run("pair", "status", "--json").stdout
    return json.loads(_swapped(printed, _stand_ins(world).items()))


def known_to(then, now):
    """`now`, less the fields that later releases have added."""
    if isinstance(then, dict) and isinstance(now, dict):
        return {key: known_to(then[key], now[key]) for key in then if key in now}
    if isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        return list(map(known_to, then, now))
    return now
