"""Recent reviews, so that a file that returns to an earlier state costs nothing."""

import hashlib
import time
from pathlib import Path

from attrs import frozen

from askllm.core.question import Question
from askllm.features.review.prompt import Opinion
from askllm.pair.ledger import load, save
from askllm.pair.project import Project
from askllm.pair.records import listed

_SECONDS = 600
_ENTRIES = 50


@frozen(kw_only=True)
class Reply:
    """An opinion, and who gave it."""

    opinion: Opinion
    model: str
    fell_back: bool
    duration_ms: int
    warnings: tuple[str, ...] = ()  # of what was assumed or lost in reading it
    is_whole: bool = True


def recall(project: Project, question: Question) -> Reply | None:
    path = _file(project, question)
    reply = load(path, Reply)
    return reply if reply and time.time() - path.stat().st_mtime < _SECONDS else None


def keep(project: Project, question: Question, reply: Reply) -> None:
    path = _file(project, question)
    save(path, reply)
    for old in listed(path.parent)[:-_ENTRIES]:
        old.unlink(missing_ok=True)


def _file(project: Project, question: Question) -> Path:
    facts = (question.provider, question.harness, question.model, question.effort, question.prompt)
    key = hashlib.sha256(ascii(facts).encode()).hexdigest()
    return project.state / "cache" / f"{key}.json"
