"""Each format, with only its usual fields, goes through the same five changes."""

import difflib
import hashlib

import pytest

from askllm.context.lock_files import summary
from askllm.context.patch import parse_patch
from askllm.context.policy import Policy
from askllm.context.versions import new_version
from tests.context.test_nothing_slips import TOKEN

HOME, ELSEWHERE = "https://packages.example", "https://other.example"
ENTRIES = {
    "package-lock.json": """\
    "node_modules/outer/node_modules/{name}": {{
      "version": "{version}",
      "resolved": "{host}/{name}/-/{name}-{version}.tgz",
      "integrity": "sha512-{sum}==",
      "engines": {{
        "node": ">=8"
      }},
      "funding": {{
        "url": "https://gifts.example/{name}"
      }}
    }},
""",
    "yarn.lock": """\
"{name}@^{version}", "{name}@*":
  version "{version}"
  resolved "{host}/{name}/-/{name}-{version}.tgz#{sum:.40}"
  dependencies:
    version "^9"

""",
    "pnpm-lock.yaml": """\
  '{name}@{version}':
    resolution: {{integrity: sha512-{sum}==, tarball: {host}/{name}/-/{name}-{version}.tgz}}

  '{name}@{version}(peer@1.0.0)': {{}}

""",
    "Cargo.lock": """\
[[package]]
name = "{name}"
version = "{version}"
source = "sparse+{host}/"
checksum = "{sum}"

""",
    "uv.lock": """\
[[package]]
name = "{name}"
version = "{version}"
source = {{ registry = "{host}/simple" }}
sdist = {{ url = "{host}/simple/ab/cd/{sum}/{name}-{version}.tar.gz", hash = "sha256:{sum}" }}

""",
    "Pipfile.lock": """\
        "{name}": {{
            "hashes": [
                "sha256:{sum}"
            ],
            "file": "{host}/",
            "version": "=={version}"
        }},
""",
    "composer.lock": """\
        {{
            "name": "acme/{name}",
            "version": "{version}",
            "dist": {{
                "url": "{host}/zipball/{sum:.40}",
                "reference": "{sum:.40}"
            }},
            "authors": [
                {{
                    "name": "A/B",
                    "homepage": "https://people.example/{name}"
                }}
            ]
        }},
""",
    "Gemfile.lock": """\
GEM
  remote: {host}/
  specs:
    {name} ({version})
      other (~> 9.0)

CHECKSUMS
  {name} ({version}) sha256={sum}
""",
    "go.sum": "{name} {version} h1:{sum}=\n{name} {version}/go.mod h1:{sum}=\n",
}


def lock(file, *packages):
    def entry(name, version, salt="", host=HOME):
        version = "v" * (file == "go.sum") + version
        digest = hashlib.sha256(f"{name}{version}{salt}".encode()).hexdigest()
        return ENTRIES[file].format(name=name, version=version, sum=digest, host=host)

    return "".join(entry(*package) for package in packages)


def summed_up(file, old, new, *, whole=True):
    diff = difflib.unified_diff(old.splitlines(True), new.splitlines(True), file, file)
    (change,) = parse_patch("".join(diff).encode())
    return summary(change, new_version(change, old) if whole else None, Policy())


@pytest.mark.parametrize("file", ENTRIES)
def test_what_was_added_removed_moved_or_swapped(file):
    old = lock(file, ("gone", "1.0"), ("kept", "1.0"), ("swapped", "1.0"), ("up", "1.0"))
    new = lock(
        file, ("kept", "1.0"), ("swapped", "1.0", "x"), ("up", "2.0"), ("new", "3.0", "", ELSEWHERE)
    )
    lines = summed_up(file, old, new).lines
    texts = [line.text.replace("acme/", "").replace(" v1", " 1") for line in lines]
    texts = [text.replace(" v2", " 2").replace(" v3", " 3") for text in texts]
    sources = [text for text in texts if text.startswith("new source: ")]
    assert sources or file == "go.sum"
    assert all(ELSEWHERE in text for text in sources)
    assert [text for text in texts if text not in sources] == [
        "checksum changed at the same version: swapped 1.0",
        "moved: up 1.0 -> 2.0",
        "added: new 3.0",
        "removed: gone 1.0",
    ]
    assert "swapped" in new.split("\n")[lines[0].number - 1]
    assert "gone" in old.split("\n")[lines[-1].number - 1]


def test_another_packages_archive_is_a_new_source_and_no_login_is_shown():
    file = "package-lock.json"
    old = lock(file, ("a", "1.0"), ("b", "1.0"))
    new = old.replace("/a/-/a-", "/evil/-/evil-")
    new = new.replace(f"{HOME}/b/-/b-1.0.tgz", f"https://me:hunter2@other.example/{TOKEN}?key=abc")
    assert [line.text for line in summed_up(file, old, new).lines] == [
        f"new source: {HOME}/evil/-/evil-1.0.tgz (for a)",
        f"new source: {ELSEWHERE}/[REDACTED] (for b)",
    ]


def test_hunks_alone_tell_of_a_checksum_whose_package_they_do_not_show():
    old = lock("uv.lock", ("a", "1.0")) + "#\n" * 9 + f'hash = "sha256:{"a" * 64}"\n'
    piece = summed_up("uv.lock", old, old.replace("a" * 64, "b" * 64), whole=False)
    assert [line.text for line in piece.lines] == ["checksum changed: a package"]


def test_a_long_summary_is_cut_after_what_is_unusual():
    old = lock("Cargo.lock", ("z", "1.0"))
    new = lock("Cargo.lock", *((f"p{n}", "1.0") for n in range(300)), ("z", "1.0", "x"))
    piece = summed_up("Cargo.lock", old, new)
    assert piece.lines[0].text.startswith("checksum changed")
    assert piece.note.endswith("101 more lines are left out")
