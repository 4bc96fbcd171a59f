"""What was sent along with a prompt or read by the model, and what was not."""

from collections import Counter
from collections.abc import Collection, Iterable
from typing import Literal, Self, get_args

from attrs import evolve, frozen

# In the order in which they are listed: what a caller is least likely to expect comes first.
Reason = Literal[
    "secret",
    "excluded",
    "outside",
    "missing",
    "unreadable",
    "nested-repository",
    "no-vision",
    "image-type",
    "image-limit",
    "bad-image",
    "size",
    "generated",
    "binary",
    "ignored",
]
REASONS: tuple[Reason, ...] = get_args(Reason)

Browse = Literal["none", "filtered", "native"]  # from the narrowest
BROWSES: tuple[Browse, ...] = get_args(Browse)

# What a review sends beside the code that is under review.
Related = Literal["uses", "surroundings", "intent", "rules", "lock-file"]

PIPED = "<stdin>"  # stands for a path where text was piped in


@frozen
class Sent:
    path: str
    bytes: int
    related: Related | None = None


@frozen
class Omitted:
    path: str
    reason: Reason
    by_change: bool = False  # the change itself brings the rule or the mark that hides it


@frozen
class Trivial:
    """A changed file that needs no reading, or a part of which does not."""

    path: str
    why: Literal["rename", "white-space", "deleted", "notebook-outputs", "generated", "vendored"]
    was: str = ""  # its path before a rename


@frozen
class Redaction:
    path: str
    line: int
    kind: str


@frozen(kw_only=True)
class Compared:
    """The two ends of a diff that git made."""

    base: str | None  # a commit's id; None where the diff starts before the first commit
    base_name: str  # as a person knows it, such as `origin/main`; "" if it has only its id
    head: str | None  # None before the first commit
    head_name: str
    commits: int  # that lie between the two
    uncommitted: Literal["staged", "working"] | None = None  # what is in it on top of `head`
    # The tip of the branch that a pull request is for. Its author can choose an old `base`, so
    # the project's rules are read from here.
    target: str | None = None
    dirty: bool | None = None  # whether there was any such work; known of commits with `working`


@frozen
class PinnedFile:
    """One file of a diff, by the ids that git gives its two versions."""

    old: str
    new: str
    blobs: tuple[str, ...]  # none for a rename or a new mode alone
    note: str = ""


@frozen
class Pin:
    """Enough to make a diff again, whatever has moved since. It holds none of the code."""

    files: tuple[PinnedFile, ...]
    compared: Compared | None = None  # None for a patch that the caller made


@frozen(kw_only=True)
class Receipt:
    """Paths are relative to `root`. `commit` is None outside a repository or before its first."""

    root: str
    commit: str | None = None
    compared: Compared | None = None
    sent: tuple[Sent, ...] = ()
    omitted: tuple[Omitted, ...] = ()
    redactions: tuple[Redaction, ...] = ()
    more_related: int = 0  # places for which there was no room
    # One seat's. `browse` is None in a receipt for several.
    browse: Browse | None = None
    read: tuple[Sent, ...] = ()
    refused: tuple[Omitted, ...] = ()

    def after(self, earlier: Self) -> Self:
        """With what the same seat read when it was asked before."""
        sizes = Counter[str]()
        for entry in (*earlier.read, *self.read):
            sizes[entry.path] += entry.bytes
        return evolve(
            self,
            browse=max(self.browse, earlier.browse, key=(None, *BROWSES).index),
            read=tuple(Sent(path, size) for path, size in sizes.items()),
            refused=tuple(dict.fromkeys((*earlier.refused, *self.refused))),
            redactions=tuple(dict.fromkeys((*earlier.redactions, *self.redactions))),
        )

    @property
    def code(self) -> tuple[Sent, ...]:
        """What was sent for its own sake."""
        return tuple(entry for entry in self.sent if not entry.related)

    @property
    def is_blind(self) -> bool:
        """Whether all that was to be attached was left out."""
        return bool(self.omitted) and all(entry.path == PIPED for entry in self.sent)

    def without(self, paths: Collection[str], reason: Reason) -> Self:
        sent = tuple(entry for entry in self.sent if entry.path not in paths)
        return evolve(
            self, sent=sent, omitted=(*(Omitted(p, reason) for p in paths), *self.omitted)
        )

    @property
    def left_out_for_size(self) -> bool:
        return any(entry.reason == "size" for entry in self.omitted)

    def name_omitted(self, reason: Reason | None = None, most: int = 5) -> str:
        """A few of the paths left out, for use in a sentence."""
        names = [
            entry.path if reason else f"{entry.path} ({entry.reason})"
            for entry in self.omitted
            if reason in (None, entry.reason)
        ]
        return _first_few(names, most)


def with_redactions(shared: Receipt | None, seats: Iterable[Receipt | None]) -> Receipt | None:
    """A fan-out's receipt, with the secrets that were blanked in what any seat read."""
    for seat in (seat for seat in seats if seat and seat.redactions):
        shared = shared or Receipt(root=seat.root)
        every = dict.fromkeys((*shared.redactions, *seat.redactions))
        shared = evolve(shared, redactions=tuple(every))
    return shared


def listed(paths: Iterable[str], most: int = 10) -> str:
    """A few paths, for use in a sentence."""
    names = [path if path.isprintable() else repr(path) for path in sorted(paths)]
    return _first_few(names, most)


def _first_few(names: list[str], most: int) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if names[most:] else "")
