"""The sentences about earlier reviews and the pull request. Plain text, and not yet escaped."""

from askllm.core.receipt import listed
from askllm.core.text import counted
from askllm.features.review.result import Review

NOT_REPEATED = "not repeated, but its code is the same"
# A model's silence proves nothing, so this claims no more than is known.
FIXED = "Fixed (the code has changed, and nobody repeated the finding)"


def still_standing(review: Review) -> str:
    """For the verdict."""
    count = len(review.not_repeated)
    verb = "stands" if count == 1 else "stand"
    return f"{counted(count, 'earlier finding')} still {verb} (not repeated, same code)"


def unchanged(review: Review) -> str | None:
    if not review.unchanged:
        return None
    files = listed(review.unchanged, 5)
    return f"Unchanged since the last review, so not asked about again: {files}."


def dismissed(review: Review) -> str | None:
    if not review.dismissed:
        return None
    return f"Dismissed, so not counted: {counted(len(review.dismissed), 'finding')}."


def posting(review: Review) -> str | None:
    """What became of `post`."""
    if not (pull := review.pull_request) or (pull.posted is None and not pull.error):
        return None
    comments = counted(pull.posted or 0, "new inline comment")
    if pull.error:
        after = f" after {comments}" if pull.posted else ""
        return f"Posting to pull request {pull.number} failed{after}: {pull.error}"
    if not pull.posted:  # nor perhaps a summary, if the head has moved on
        return f"Pull request {pull.number} got no new inline comments."
    return f"Posted to pull request {pull.number}: the summary, and {comments}."
