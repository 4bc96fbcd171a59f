"""Which models are kin. Two of one family tend to miss the same things."""

import re
from collections import defaultdict
from collections.abc import Iterable

from askllm.features.review.result import SeatReport

_FAMILIES = {
    "GPT": r"gpt|codex|^o\d",
    "Claude": r"claude|opus|sonnet|haiku",
    "Gemini": r"gemini|gemma",
    "Grok": r"grok",
}


def family(model: str) -> str:
    name = model.lower().rpartition("/")[2]
    known = (title for title, pattern in _FAMILIES.items() if re.search(pattern, name))
    first_word = re.match(r"[a-z]{2,}", name)
    return next(known, first_word[0] if first_word else name)


def kinship_warnings(seats: Iterable[SeatReport]) -> list[str]:
    kin = defaultdict(list)
    for report in seats:
        if report.model and not report.error:
            kin[family(report.model)].append(str(report.seat))
    return [
        f"{' and '.join(names)} are one model family ({name}), so their agreement says little."
        for name, names in kin.items()
        if len(names) > 1
    ]
