"""Plain output, for pipes and scripts."""

import json
import sys
from collections.abc import Iterable
from typing import Any

from askllm.core.text import inert


def on_terminal() -> bool:
    return sys.stdout.isatty()


def print_json(value: Any) -> None:
    # On a terminal, escaping also disarms the control characters that JSON lets through.
    print(json.dumps(value, indent=2, ensure_ascii=on_terminal()))


def print_text(text: str) -> None:
    text = inert(text) if on_terminal() else text
    sys.stdout.write(text if text.endswith("\n") else f"{text}\n")


def print_aside(text: str) -> None:
    """On stderr, where it stays out of what a script reads."""
    print(inert(text), file=sys.stderr)


def print_warnings(warnings: Iterable[str]) -> None:
    for warning in warnings:
        print_aside(f"askllm: warning: {warning}")
