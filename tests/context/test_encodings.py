"""From a file's bytes to its lines: encodings, stray NULs and binaries."""

import gzip
import io
import marshal
import pickle
import random
import sqlite3
import struct
import subprocess
import sys
import tarfile
import zipfile
import zlib
from pathlib import Path

import pytest

from askllm.context.exclusions import Exclusions
from askllm.context.files import LeftOutError, read_piece, split_lines
from askllm.core.receipt import Omitted
from askllm.core.settings import Settings
from askllm.core.text import decode
from askllm.frontends.cli.repl.loop import PipedInput
from askllm.pair.view import with_changes

CODE = "def total(items):\n    # {}\n    return sum(i.cents for i in items)\n"
PLAIN = CODE.format("in cents")


@pytest.mark.parametrize(
    ("encoding", "comment"),
    [
        ("shift_jis", "合計金額を計算する"),
        ("euc_jp", "合計金額を計算する"),
        ("gbk", "计算总金额"),
        ("big5", "計算總金額"),
        ("euc_kr", "합계를 계산한다"),
        ("cp1251", "Считаем сумму"),
        ("koi8_r", "Считаем сумму"),
        ("cp1250", "Zażółć gęślą jaźń"),
        ("cp1252", "Größe prüfen"),
        *(
            (wide, "合計 é 🎉")
            for wide in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
        ),
    ],
)
def test_source_is_read_in_its_own_encoding_with_or_without_a_stray_nul(encoding, comment):
    text = CODE.format(comment)
    assert split_lines(text.encode(encoding)) == text.splitlines()
    stray = f'{text}END = "\0"\n'.encode(encoding)
    assert split_lines(stray) == [*text.splitlines(), r'END = "\x00"']


@pytest.mark.parametrize("nul", ["", "\0"])
@pytest.mark.parametrize(
    "text",
    ["x = 1\n" * 60_000 + "é", "# coding: latin-1\né", "GIF89a é", "a +AOk- b", "\x1b(Bhi\x1b[m"],
    ids=lambda text: ascii(text[:8]),
)
def test_utf8_is_never_taken_for_anything_else(text, nul):
    assert decode((text + nul).encode()) == text + nul


def test_utf8_does_not_load_the_detector():
    code = (
        "import sys, askllm.core.text as t; t.decode('é'.encode()); print('chardet' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert done.stdout.strip() == "False"


@pytest.mark.parametrize("odd", ["\0", "\0" * 12, "\0\1\2\3", "\0é\x1b[0m"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-le"])
def test_text_with_nuls_is_text_wherever_its_first_chunk_ends(odd, encoding):
    data = (f'{PLAIN}MARK = "{odd}"\n' + CODE.format("🎉") * 200).encode(encoding)
    for end in (*range(4000, 4160, 7), len(data)):
        assert split_lines(data[:end])[3] == 'MARK = "{}"'.format(odd.replace("\0", r"\x00"))


def binaries(folder):
    text = PLAIN.encode() * 400
    pixels = b"IDAT" + zlib.compress(bytes(64))
    yield (
        b"\x89PNG\r\n\x1a\n" + struct.pack(">I4sIIBBBBB", 13, b"IHDR", 8, 8, 8, 0, 0, 0, 0) + pixels
    )
    yield gzip.compress(text)
    yield pickle.dumps(text.decode())
    yield marshal.dumps(compile(PLAIN, "pay.py", "exec"))
    yield Path(sys.executable).read_bytes()[:100_000]
    yield b"%PDF-1.7\n" + text[:600] + random.Random(1).randbytes(4000)
    yield struct.pack("<2000h", *range(2000))
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("pay.py", text)
    yield packed.getvalue()
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as archive:
        member = tarfile.TarInfo(".env")
        member.size = len(text)
        archive.addfile(member, io.BytesIO(text))
    yield packed.getvalue()
    database = sqlite3.connect(folder / "notes.db")
    database.execute("create table notes as select ? as body", [text.decode()])
    database.close()
    yield (folder / "notes.db").read_bytes()


def test_a_binary_stays_one_even_if_it_is_full_of_text(tmp_path):
    for data in binaries(tmp_path):
        for part in (data, data[:8192]):
            with pytest.raises(LeftOutError, match="binary"):
                split_lines(part)


@pytest.fixture
def exclusions(world):
    return Exclusions(Settings(world.env), world.project)


@pytest.mark.parametrize("target", ["pay.py", "gone.py", "/etc", ".env"])
def test_a_new_link_is_a_note_of_where_it_points(world, exclusions, target):
    world.write(world.project / "pay.py", PLAIN)
    world.write(world.project / ".env", "A=1")
    (world.project / "billing.py").symlink_to(target)
    piece = read_piece(exclusions, "billing.py", 1000, new=True)
    assert (piece.note, piece.body) == (f"new symbolic link to {target}", "")


async def test_what_a_clean_filter_leaves_is_screened_and_filtered_like_the_disk(project):
    project.git("config", "filter.same.clean", "cat")
    project.commit({".gitattributes": "* filter=same\n"})
    project.write({"a.py": 'password = "Xk29vLq7Tz41"\n', ".env": "A=1"})
    found = await project.collect(diff="working")
    assert [piece.body for piece in found.pieces] == ['1|+password = "[REDACTED]"\n']
    assert found.omitted == (Omitted(".env", "secret"),)


async def test_only_the_header_of_a_new_file_is_the_changes_own_mark(project):
    project.write(dict.fromkeys(["a.py", "go.sum"], "# @generated\n"))
    assert (await project.collect(diff="working")).omitted == (
        Omitted("a.py", "generated", by_change=True),
        Omitted("go.sum", "generated"),
    )
    assert (await project.collect("a.py")).omitted == (Omitted("a.py", "generated"),)


def test_policy_files_can_be_given_in_place_of_the_disk(world):
    root = world.project
    world.write(root / ".askllm.toml", 'exclude = ["pay.py"]')
    files = {root / ".askllm.toml": None, root / "old/.askllm.toml": b'exclude = ["a.py"]'}
    exclusions = Exclusions(Settings(world.env), root, files)
    assert (exclusions.forbids("pay.py"), exclusions.forbids("old/a.py")) == (None, "excluded")


async def test_piped_lines_are_read_in_the_encoding_of_them_all(monkeypatch):
    lines = ["合計金額を計算する関数を確認してください", "次", "é"]
    chunks = iter([f"{lines[0]}\n{lines[1]}\n".encode("shift_jis"), b"\xc3", b"\xa9\n"])

    async def receive():
        return next(chunks)

    monkeypatch.setattr("askllm.frontends.cli.piping.receive", receive)
    piped = PipedInput()
    assert [await piped.read("") for _ in lines] == lines


def test_pairing_marks_the_changes_in_a_file_with_a_nul(project, exclusions):
    project.commit({"pay.py": PLAIN})
    project.write({"pay.py": f'{PLAIN}END = "\0"\n'})
    piece = read_piece(exclusions, "pay.py", 1000)
    rows = with_changes(piece.lines, project.root / "pay.py", project.world.env)
    assert [row.text for row in rows if row.mark != " "] == [r'END = "\x00"']
