"""What a change to a lock file comes to: packages, the addresses they come from, and checksums.

Every format is a list of entries, so one pattern for each says where an entry begins. That reads
a hunk as well as a whole file.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from attrs import Factory, define, evolve

from askllm.context.attachment import Line, Piece, noted, numbered
from askllm.context.patch import Change
from askllm.context.policy import Policy
from askllm.context.secrets import redact
from askllm.context.versions import Versions
from askllm.core.text import shortened, well_formed

_MOST_LINES = 200
_LONGEST_LINE = 2000  # that is searched
_SHOWN_CHARS = 300
_UNNAMED = "a package"  # whose entry begins above the hunk

_JSON = r'\s+"(?:[^"]*node_modules/)?(?P<name>[^"]+)": \{'
_TOML = r'name = "(?P<name>[^"]+)"|\[metadata'
_ENTRIES = {
    **dict.fromkeys(("package-lock.json", "npm-shrinkwrap.json", "Pipfile.lock"), _JSON),
    **dict.fromkeys(("Cargo.lock", "poetry.lock", "uv.lock", "pdm.lock"), _TOML),
    "yarn.lock": r'"?(?P<name>@?[^@\s"#]+)@.*:$',
    "pnpm-lock.yaml": r"""  ['"]?/?(?P<name>(?:@[^/\s]+/)?[^@/\s'"]+)(?:@|/(?=\d))"""
    r"""(?P<version>[^\s('"_]+?)(?:[(_].*)?['"]?:(?: \{\})?$""",
    "go.sum": r"(?P<name>\S+) (?P<version>v[^\s/]+)",
    "Gemfile.lock": r"(?: {4}|  (?=.* sha256=))(?P<name>[^\s(]+) \((?P<version>[^)]+)\)"
    r"|  remote: (?:\S*/(?P<repository>[^/\s]+?)(?:\.git)?$)?",
    "composer.lock": r'(?: {12}|\t{3})"name": "(?P<name>[^"]+/[^"]+)"',
}
_VERSION = re.compile(r'\s*"?(?:version|ref|revision)"?(?::| =)? "?=*([^\s",{]+)"?,?$')
_CHECKSUM = re.compile(r"(?:sha\d+-|h1:)[\w+/]{20,}=*|(?<![0-9a-f])[0-9a-f]{40,}")
_ADDRESS = re.compile(r"""(?<![\w+])(?:[a-z][\w+]*://|git@|(?:file|github|link):)[^\s"',}]+""")
_ABOUT = re.compile(r'\s*(?:#|"?(?:description|deprecated|homepage|notification-url)\b)')
_ABOUT_BLOCK = re.compile(r'(\s*)"(?:funding|support|suggest|authors|_readme)": ')
_LOGIN_OR_QUERY = re.compile(r"(?<=://)[^/]*@|[?#].*")
_BY_HASH = re.compile(r"/[0-9a-f]{2}/[0-9a-f]{2}/.*|(?<=/)[0-9a-f]{40}.*")


@define
class _Entry:
    name: str
    line: int
    version: str = ""
    checksums: set[str] = Factory(set)
    addresses: dict[str, int] = Factory(dict)  # with their lines


def is_lock_file(path: str) -> bool:
    return posixpath.basename(path) in _ENTRIES


def is_summary(piece: Piece) -> bool:
    """It is context, unless nothing else has changed."""
    return piece.related == "lock-file" or (piece.kind == "diff" and is_lock_file(piece.path))


def summary(change: Change, versions: Versions | None, policy: Policy) -> Piece:
    """Each of its lines has the number of the line that it tells of."""
    opening = re.compile(_ENTRIES[posixpath.basename(change.new)])
    sides: list[list[_Entry]] = []
    for place, other in enumerate("+-"):
        runs: Iterable[Iterable[tuple[int, str]]]
        if versions:
            runs = [enumerate(versions[place], 1)]
        else:
            runs = ([(n, text) for n, mark, text in run if mark != other] for run in change.hunks)
        sides.append([entry for run in runs for entry in _entries(opening, run)])
    lines = list(_differences(*sides))
    shown = lines[:_MOST_LINES]
    clean = redact("\n".join(line.text for line in shown))
    texts = (shortened(well_formed(text), _SHOWN_CHARS) for text in clean.text.split("\n"))
    notes = (
        "a summary in place of the diff",
        "" if lines else "no package, address or checksum is seen to differ",
        f"{len(lines) - len(shown):,} more lines are left out" * (lines != shown),
    )
    return Piece(
        path=well_formed(change.new),
        kind="diff",
        body=numbered(line._replace(text=text) for line, text in zip(shown, texts, strict=False)),
        note=noted(change.note, *notes),
        related="lock-file",
        secrets=tuple(evolve(one, line=shown[one.line - 1].number) for one in clean.found),
        policy=policy,
    )


def _entries(opening: re.Pattern[str], lines: Iterable[tuple[int, str]]) -> Iterator[_Entry]:
    entry, skipped = None, None
    for number, whole in lines:
        text = whole[:_LONGEST_LINE].rstrip().replace("\\/", "/")
        if (skipped and text.startswith(skipped)) or _ABOUT.match(text):
            continue
        if skipped := (block := _ABOUT_BLOCK.match(text)) and (f"{block[1]} ", f"{block[1]}\t"):
            continue
        if found := opening.match(text):
            named = found.groupdict("")
            name = named["name"] or named.get("repository", "")
            yield (entry := _Entry(name, number, named.get("version", "")))
        elif not entry:
            yield (entry := _Entry(_UNNAMED if number > 1 else "", number))
        if not entry.version and (version := _VERSION.match(text)):
            entry.version = version[1]
        entry.checksums.update(_CHECKSUM.findall(text))
        for address in _ADDRESS.findall(text):
            entry.addresses.setdefault(_source(address, entry.name), number)


def _source(address: str, name: str) -> str:
    """As far as it is the same for all packages from one place."""
    address = _BY_HASH.sub("", _LOGIN_OR_QUERY.sub("", address))
    found = re.search(rf"(?<!/)/{re.escape(name)}/-/", address) if name else None
    return address[: found.start() + 1] if found else address


def _differences(old: Sequence[_Entry], new: Sequence[_Entry]) -> Iterator[Line]:
    """What is least usual comes first."""
    known = {address for entry in old for address in entry.addresses}
    before, after = _packages(old), _packages(new)
    for name, versions in after.items():
        for version, entry in versions.items():
            was = before.get(name, {}).get(version)
            label = f"{name} {version}".rstrip()
            if was and was.checksums != entry.checksums:
                what = "changed" if entry.checksums - was.checksums else "removed"
                what = "added" if was.checksums < entry.checksums else what
                same = " at the same version" * bool(version)
                yield Line(entry.line, "+", f"checksum {what}{same}: {label}")
            if was and (moved := (entry.addresses.keys() - was.addresses.keys()) & known):
                yield Line(entry.line, "+", f"other source for {label}: {min(moved)}")
    for entry in new:
        for address, line in entry.addresses.items():
            if address not in known:
                known.add(address)
                user = f" (for {entry.name})" if entry.name and entry.version else ""
                yield Line(line, "+", f"new source: {address}{user}")
    for name in {**after, **before}:
        then, now = before.get(name, {}), after.get(name, {})
        gone, come = (
            [v for v in then if v and v not in now],
            [v for v in now if v and v not in then],
        )
        if come:
            what = f"moved: {name} {', '.join(gone)} ->" if gone else f"added: {name}"
            yield Line(now[come[0]].line, "+", f"{what} {', '.join(come)}")
        elif gone:
            yield Line(then[gone[0]].line, "-", f"removed: {name} {', '.join(gone)}")


def _packages(entries: Iterable[_Entry]) -> dict[str, dict[str, _Entry]]:
    """By name and version. A format may list one in several places."""
    packages: defaultdict[str, dict[str, _Entry]] = defaultdict(dict)
    for entry in entries:
        if entry.name and (entry.version or entry.name == _UNNAMED):
            first = packages[entry.name].setdefault(entry.version, entry)
            first.checksums |= entry.checksums
            first.addresses |= entry.addresses
    return packages
