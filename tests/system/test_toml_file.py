import os

import pytest

from askllm.core.errors import InvalidInputError
from askllm.system.toml_file import read_toml

TEXT = '# café\nname = "zoë"\n\n[table]\nlist = [1, 2]\n'


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r", "\r\r\n"])
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
def test_it_reads_the_same_however_it_was_saved(tmp_path, encoding, newline):
    path = tmp_path / "a.toml"
    path.write_bytes(TEXT.replace("\n", newline).encode(encoding))
    assert read_toml(path) == {"name": "zoë", "table": {"list": [1, 2]}}


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("key = sk-secret", "in quotes"),
        ("key = \u201csk-secret\u201d", "U+201C"),
        ('a = "sk-secret"', "one of the two lines"),
        ('key = ["sk-secret"', "Correct that line"),
    ],
)
def test_a_mistake_names_the_file_and_line_without_quoting_it(tmp_path, line, advice):
    path = tmp_path / "a.toml"
    path.write_bytes(f"a = 1\r\n\r\n{line}\r\n".encode("utf-16"))
    with pytest.raises(InvalidInputError) as caught:
        read_toml(path)
    assert str(caught.value).startswith(f"{path}, line 3, ")
    assert advice in caught.value.remedy
    assert "sk-secret" not in str(caught.value)


def test_only_a_missing_file_counts_as_absent(tmp_path):
    assert read_toml(tmp_path / "none.toml") is None
    (tmp_path / "folder").mkdir()
    (tmp_path / "link").symlink_to("nowhere")
    (tmp_path / "huge").write_bytes(b"#" * (2**20 + 1))
    os.mkfifo(tmp_path / "pipe")
    for name in ("folder", "link", "huge", "pipe"):
        with pytest.raises(InvalidInputError, match=f"/{name} "):
            read_toml(tmp_path / name)
