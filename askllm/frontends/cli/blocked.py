"""The last words of a review that stops a commit or a CI job: what stops it, and how to go on."""

import os
import shutil
import sys
import textwrap

from askllm.core.gate import IGNORABLE
from askllm.core.receipt import listed
from askllm.core.text import counted, inert, shortened
from askllm.features.review import wording as words
from askllm.features.review.result import Review

_MOST_FINDINGS = 10
_LINE_CHARS = 200


def print_blocked(review: Review) -> None:
    causes, ways = _findings(review)
    if review.status in ("partial", "failed"):
        cause, more = _gaps(review)
        causes, ways = [*causes, *cause], [*ways, *more]
    if not causes:
        return
    if "GIT_INDEX_FILE" in os.environ:  # git sets it for the hooks of a commit
        ways.append("or else skip the hook with `git commit --no-verify`")
    sys.stdout.flush()  # or in a log that holds both streams, this would come first
    onwards = "\n  - ".join(["To go on:", *ways]) if ways[1:] else f"To go on: {ways[0]}."
    text = "\n".join(["", *causes, onwards])
    print(_wrapped(inert(text)) if sys.stderr.isatty() else inert(text), file=sys.stderr)


def _wrapped(text: str) -> str:
    """A terminal would break a fingerprint or a command anywhere."""
    width = max(shutil.get_terminal_size().columns, 20)
    wrapper = textwrap.TextWrapper(width, subsequent_indent=" " * 4, break_on_hyphens=False)
    return "\n".join(map(wrapper.fill, text.split("\n")))


def _findings(review: Review) -> tuple[list[str], list[str]]:
    if not (blocking := words.numbered_blocking(review)):
        return [], []
    count = counted(len(blocking), "finding")
    causes = [f"askllm: blocked by {count} ({words.bar(review)}):"]
    for number, finding in list(blocking.items())[:_MOST_FINDINGS]:
        line = " ".join(f"{number}. {words.location(finding)} {finding.title}".split())
        known_as = finding.fingerprint + ", not repeated" * (number > len(review.findings))
        causes.append(f"  {shortened(line, _LINE_CHARS)}" + f" ({known_as})" * bool(known_as))
    if len(blocking) > _MOST_FINDINGS:
        causes.append(f"  and {len(blocking) - _MOST_FINDINGS:,} more")
    ways = [f"fix {'it' if len(blocking) == 1 else 'them'}"]
    ways.append(f"or dismiss a wrong one with {_how_to_dismiss(review)}")
    doubts = {doubt for finding in blocking.values() for doubt in finding.doubts}
    if sum(report.reviewed for report in words.sitting(review)) < 2:
        doubts.discard("single")  # which every finding is, so that it would end the gate
    if doubts:
        passed_over = [str(n) for n, finding in blocking.items() if finding.doubts & doubts]
        flag = ",".join(word for word in IGNORABLE if word in {*doubts, *review.gate.ignore})
        ways.append(f"or pass over {words.some(passed_over)} with --ignore {flag}")
    return causes, ways


def _how_to_dismiss(review: Review) -> str:
    """A runner forgets its own dismissals, and takes shared ones only from the base."""
    if review.pull_request and review.pull_request.posted is not None:
        return "the reply `/askllm dismiss REASON`, or `askllm dismiss FINGERPRINT REASON`"
    return "`askllm dismiss FINGERPRINT REASON`"


def _gaps(review: Review) -> tuple[list[str], list[str]]:
    state = "failed" if review.status == "failed" else f"is incomplete: {words.gaps(review)}"
    causes = [f"askllm: the review {state}."]
    if review.unread:
        causes.append(f"  Not reviewed: {listed(review.unread, 5)}.")
    ways = []
    if review.status == "failed" or any(one.status != "complete" for one in words.sitting(review)):
        ways.append("run it again, or name other seats with -p (`askllm doctor` lists them)")
    if review.context.left_out_for_size:
        ways.append("raise --max-parts, or review less at a time with --path")
    return causes, ways or ["read what was left out yourself"]
