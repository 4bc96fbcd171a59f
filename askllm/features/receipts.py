"""A receipt as JSON fields and as text: what was sent along with a prompt."""

from collections.abc import Sequence

from attrs import evolve

from askllm.core.json_fields import Json, as_json, object_schema
from askllm.core.receipt import Compared, Omitted, Receipt, Redaction, Sent
from askllm.core.text import counted

# A folder of 20,000 files must not fill the host's context with their names.
_MOST_FIELDS = 200
_MOST_IN_TEXT = 30

OMITTED_SCHEMA = [object_schema({"path": str, "reason": str}, {"byChange": bool})]
_COMPARED_SCHEMA = object_schema(
    {"commits": int}, dict.fromkeys(("base", "baseName", "head", "headName", "uncommitted"), str)
)
SCHEMA = object_schema(
    {"root": str, "sent": [Sent], "omitted": OMITTED_SCHEMA, "redactions": [Redaction]},
    {"commit": str, "compared": _COMPARED_SCHEMA, "moreOmitted": int},
)


def receipt_fields(receipt: Receipt) -> Json:
    fields: Json = as_json(evolve(receipt, omitted=()))
    fields["omitted"] = omitted_fields(receipt.omitted[:_MOST_FIELDS])
    more = len(receipt.omitted) - _MOST_FIELDS
    return fields | ({"moreOmitted": more} if more > 0 else {})


def omitted_fields(omitted: Sequence[Omitted]) -> list[Json]:
    return [
        {"path": entry.path, "reason": entry.reason}
        | ({"byChange": True} if entry.by_change else {})
        for entry in omitted
    ]


def receipt_text(receipt: Receipt, *, answered: bool = True, with_place: bool = True) -> str:
    """In brief. Only an answer shows that the code went out: a seat can fail before or after."""
    title = f"{'Sent' if answered else 'Prepared'} {_total(receipt, with_place)}"
    sent = [_shown(entry.path) for entry in receipt.sent]
    lists = {
        "Compared": [compared_text(receipt.compared)] if receipt.compared else [],
        title: sent,
        "Left out": _omitted(receipt),
        "Redacted": _redacted(receipt),
    }
    return "\n".join(
        f"[{title}: {', '.join(_first(items, _MOST_IN_TEXT))}]"
        for title, items in lists.items()
        if items
    )


def dry_run_text(receipt: Receipt, *, with_place: bool = True) -> str:
    """The whole result of a dry run, with a line for each entry."""
    lists = {
        "Would send": [f"{_shown(entry.path)} ({entry.bytes:,} bytes)" for entry in receipt.sent],
        "Left out": _first(_omitted(receipt), _MOST_FIELDS),
        "Redacted": _redacted(receipt),
    }
    parts = [f"Dry run: no model was called. {_total(receipt, with_place)}."]
    if receipt.compared:
        parts.append(f"Compared: {compared_text(receipt.compared)}.")
    parts += ("\n- ".join([f"{title}:", *items]) for title, items in lists.items() if items)
    return "\n\n".join(parts)


def compared_text(compared: Compared) -> str:
    """As in `main (1a2b3c4d5e6f) to fix (6f5e4d3c2b1a), 2 commits, with uncommitted work`."""
    base = _end(compared.base_name, compared.base) or "the start of the history"
    head = _end(compared.head_name, compared.head) or "no commit yet"
    if compared.uncommitted and (base == head or not compared.head):
        changes = "staged changes" if compared.uncommitted == "staged" else "uncommitted work"
        return f"{head if compared.head else base} to the {changes}, no commits"
    work = {
        "staged": "with the staged changes",
        "working": "with uncommitted work",
        None: "without uncommitted work",
    }[compared.uncommitted]
    return f"{base} to {head}, {counted(compared.commits, 'commit')}, {work}"


def _end(name: str, commit: str | None) -> str:
    if not commit:
        return _shown(name)
    return commit[:12] if commit.startswith(name) else f"{_shown(name)} ({commit[:12]})"


def _total(receipt: Receipt, with_place: bool) -> str:
    size = f"{sum(entry.bytes for entry in receipt.sent):,} bytes"
    place = _shown(receipt.root) + (f" at {receipt.commit[:12]}" if receipt.commit else "")
    return f"{size} from {place}" if with_place else size


def _omitted(receipt: Receipt) -> list[str]:
    return [
        f"{_shown(entry.path)} ({entry.reason}{' by this change' * entry.by_change})"
        for entry in receipt.omitted
    ]


def _redacted(receipt: Receipt) -> list[str]:
    return [f"{_shown(entry.path)}:{entry.line} ({entry.kind})" for entry in receipt.redactions]


def _first(items: Sequence[str], most: int) -> list[str]:
    return [*items[:most], *([f"and {len(items) - most:,} more"] if len(items) > most else [])]


def _shown(path: str) -> str:
    """A name with a line break or an escape in it must not pass for more of the receipt."""
    return path if path.isprintable() else repr(path)
