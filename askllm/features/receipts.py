"""A receipt as JSON fields and as text: what was sent with a prompt, and what was read."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Protocol

from attrs import evolve

from askllm.core.json_fields import Json, as_json, object_schema, present
from askllm.core.receipt import Browse, Compared, Omitted, Receipt, Redaction, Sent
from askllm.core.text import counted, shortened

# A folder of 20,000 files must not fill the host's context with their names.
_MOST_FIELDS = 200
_MOST_IN_TEXT = 30
_MOST_READ = 100  # of each seat's
_PATH_CHARS = 200  # a model may ask for a path of any length

_WITH = {True: "with", False: "without", None: "with any"}
_NATIVE = "browsed natively: what it read with its own tools was neither filtered nor listed"
_BLIND = "could read nothing but what was sent"
_WOULD: dict[Browse, str] = {
    "filtered": "could read the project through the filter",
    "none": _BLIND,
    "native": "could read with its own tools, unfiltered",
}

OMITTED_SCHEMA = [object_schema({"path": str, "reason": str}, {"byChange": bool})]
# These recur in every result, and the list of tools is long enough.
BROWSING_SCHEMAS: Json = {"browse": str} | {name: {"type": "array"} for name in ("read", "refused")}
COMPARED_SCHEMA = object_schema(
    {"commits": int},
    dict.fromkeys(("base", "baseName", "head", "headName", "uncommitted", "target"), str)
    | {"dirty": bool},
)
SCHEMA = object_schema(
    {"root": str, "sent": [Sent], "omitted": OMITTED_SCHEMA, "redactions": [Redaction]},
    {"commit": str, "compared": COMPARED_SCHEMA}
    | dict.fromkeys(("moreSent", "moreOmitted", "moreRedactions", "moreRelated"), int)
    | BROWSING_SCHEMAS,
)


class Browsing(Protocol):
    """One seat's receipt, or its report in a review."""

    @property
    def browse(self) -> Browse | None: ...

    @property
    def read(self) -> Sequence[Sent]: ...

    @property
    def refused(self) -> Sequence[Omitted]: ...


def receipt_fields(receipt: Receipt, *, in_brief: bool = False) -> Json:
    """`in_brief` is for a host, since a review may send more files than one prompt holds."""
    most = _MOST_FIELDS if in_brief else None
    related = tuple(entry for entry in receipt.sent if entry.related)
    sent, redactions = receipt.code[:most] + related[:most], receipt.redactions[:most]
    short = evolve(receipt, sent=sent, redactions=redactions, omitted=(), read=(), refused=())
    fields: Json = as_json(short)
    del fields["read"], fields["refused"], fields["moreRelated"]
    fields["omitted"] = omitted_fields(receipt.omitted[:_MOST_FIELDS])
    more = {
        "moreSent": len(receipt.sent) - len(sent),
        "moreOmitted": len(receipt.omitted[_MOST_FIELDS:]),
        "moreRedactions": len(receipt.redactions) - len(redactions),
        "moreRelated": receipt.more_related,
    }
    return fields | {name: n for name, n in more.items() if n} | browsing_fields(receipt)


def browsing_fields(seat: Browsing | None) -> Json:
    """What a seat read natively is unknown, so it has no lists: empty ones would mislead."""
    if not seat or seat.browse in (None, "native"):
        return present({"browse": seat.browse if seat else None})
    read, refused = seat.read[:_MOST_READ], seat.refused[:_MOST_READ]
    return present(
        {
            "browse": seat.browse,
            "read": [{"path": _short(one.path), "bytes": one.bytes} for one in read],
            "refused": [{"path": _short(one.path), "reason": one.reason} for one in refused],
            "moreRead": len(seat.read) - len(read) or None,
            "moreRefused": len(seat.refused) - len(refused) or None,
        }
    )


def omitted_fields(omitted: Sequence[Omitted]) -> list[Json]:
    return [
        {"path": entry.path, "reason": entry.reason}
        | ({"byChange": True} if entry.by_change else {})
        for entry in omitted
    ]


def receipt_text(receipt: Receipt, *, answered: bool = True, with_place: bool = True) -> str:
    """In brief. Only an answer shows that the code went out: a seat can fail before or after."""
    title = f"{'Sent' if answered else 'Prepared'} {_total(receipt, with_place)}"
    sent = list(dict.fromkeys(_shown(entry.path) for entry in receipt.code))
    lists = {
        "Compared": [compared_text(receipt.compared)] if receipt.compared else [],
        title: sent,
        "With context": [
            "the intent" if kind == "intent" else f"{path} ({kind})"
            for path, kind in _related(receipt)
        ],
        "No room for": _unfitted(receipt),
        "Left out": _omitted(receipt),
        "Redacted": _redacted(receipt),
    }
    return "\n".join(filter(None, (*_bracketed(lists), browsing_text(receipt))))


def browsing_text(seat: Browsing | None, who: str = "", *, in_review: bool = False) -> str:
    """Nothing for a seat that could have read and did not."""
    if not seat:
        return ""
    size = f"{sum(entry.bytes for entry in seat.read):,} bytes"
    lists = {
        f"{who} read {size}" if who else f"Read {size}": [_named(one.path) for one in seat.read],
        f"{who} was refused" if who else "Refused": [
            f"{_named(one.path)} ({one.reason})" for one in seat.refused
        ],
    }
    note = browsing_note(seat.browse, who, in_review=in_review)
    return "\n".join([*_bracketed(lists), *([f"[{note}]"] if note else [])])


def browsing_note(browse: Browse | None, who: str = "", *, in_review: bool = False) -> str:
    """What a reader would not expect: no filter, or a reviewer that could look nothing up."""
    news = _NATIVE if browse == "native" else _BLIND if browse == "none" and in_review else ""
    return news and f"{who or 'The model'} {news}"


def browsing_ahead(seat: Browsing) -> str:
    """For a dry run, where all that is read is the project's guide."""
    if not seat.browse:
        return ""
    guides = ", ".join(f"{_named(one.path)} ({one.bytes:,} bytes)" for one in seat.read)
    handed = f", and would be handed {guides}" if guides else ""
    return f"{seat.browse} (it {_WOULD[seat.browse]}){handed}"


def dry_run_text(receipt: Receipt, *, with_place: bool = True) -> str:
    """The whole result of a dry run, with a line for each entry."""
    code = [f"{_shown(entry.path)} ({entry.bytes:,} bytes)" for entry in receipt.code]
    related = [f"{path} ({kind}, {n:,} bytes)" for (path, kind), n in _related(receipt).items()]
    lists = {
        "Would send": _first(code, _MOST_FIELDS),
        "With context": _first(related, _MOST_FIELDS),
        "No room for": _unfitted(receipt),
        "Left out": _first(_omitted(receipt), _MOST_FIELDS),
        "Redacted": _first(_redacted(receipt), _MOST_FIELDS),
    }
    parts = [f"Dry run: no model was called. {_total(receipt, with_place)}."]
    if receipt.compared:
        parts.append(f"Compared: {compared_text(receipt.compared)}.")
    if receipt.browse:
        parts.append(f"Browse: {browsing_ahead(receipt)}.")
    parts += ("\n- ".join([f"{title}:", *items]) for title, items in lists.items() if items)
    return "\n\n".join(parts)


def compared_text(compared: Compared) -> str:
    """As in `main (1a2b3c4d5e6f) to fix (6f5e4d3c2b1a), 2 commits, with the staged changes`."""
    base = _end(compared.base_name, compared.base) or "the start of the history"
    head = _end(compared.head_name, compared.head) or "no commit yet"
    if compared.uncommitted and (base == head or not compared.head):
        changes = "staged changes" if compared.uncommitted == "staged" else "uncommitted work"
        return f"{head if compared.head else base} to the {changes}, no commits"
    work = {
        "staged": "with the staged changes",
        "working": f"{_WITH[compared.dirty]} uncommitted work",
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


def _related(receipt: Receipt) -> Counter[tuple[str, str]]:
    sizes = Counter[tuple[str, str]]()
    for entry in receipt.sent:
        if entry.related:
            sizes[_shown(entry.path), entry.related] += entry.bytes
    return sizes


def _unfitted(receipt: Receipt) -> list[str]:
    return [f"{counted(receipt.more_related, 'more piece')} of context"] * bool(
        receipt.more_related
    )


def _omitted(receipt: Receipt) -> list[str]:
    return [
        f"{_shown(entry.path)} ({entry.reason}{' by this change' * entry.by_change})"
        for entry in receipt.omitted
    ]


def _redacted(receipt: Receipt) -> list[str]:
    return [f"{_shown(entry.path)}:{entry.line} ({entry.kind})" for entry in receipt.redactions]


def _bracketed(lists: dict[str, list[str]]) -> Iterable[str]:
    for title, items in lists.items():
        if items:
            yield f"[{title}: {', '.join(_first(items, _MOST_IN_TEXT))}]"


def _short(path: str) -> str:
    return shortened(path, _PATH_CHARS)


def _named(path: str) -> str:
    return _shown(_short(path))


def _first(items: Sequence[str], most: int) -> list[str]:
    return [*items[:most], *([f"and {len(items) - most:,} more"] if len(items) > most else [])]


def _shown(path: str) -> str:
    """A name with a line break or an escape in it must not pass for more of the receipt."""
    return path if path.isprintable() else repr(path)
