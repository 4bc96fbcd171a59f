import pytest

from askllm.context import parser_process, syntax


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("a.py", "class C:\n    def m(self,\n          a):\n        return 1\n"),
        ("a.js", "class C {\n  m(self,\n    a) {\n  }}\n"),
        ("a.tsx", "class C {\n  m(self: A,\n    a: B) {\n  return <b/> }}\n"),
        ("a.go", "package a\nfunc (c *C) m(b int,\n  a int) {\n}\n"),
        ("a.rs", "impl C {\n  fn m(&self,\n    a: u8) {\n  }}\n"),
        ("a.java", "class C {\n  void m(int b,\n    int a) {\n  }}\n"),
        ("a.rb", "class C\n  def m(b,\n    a)\n  end\nend\n"),
    ],
)
def test_a_method_has_its_owner_and_its_lines(path, text):
    one = syntax.definitions(path, text)[-1]
    assert (one.name, one.owner, one.first, one.signature_end, one.last) == ("m", "C", 2, 3, 4)
    verdicts = syntax.parses(path, text), syntax.parses(path, text.replace(")", "", 1))
    assert verdicts == ((None, None) if path == "a.rb" else (True, False))


def test_layout_is_no_part_of_a_signature():
    texts = "def f(a, b): pass", "def f(\n    a,  # first\n    b,\n):\n    # why\n    return 1"
    assert len({syntax.definitions("a.py", text)[0].signature for text in texts}) == 1


def test_mentions_know_code_from_prose():
    text = 'def f(): pass\n"é€"; a.f(\n1)\n"""\nf()\n"""\n# f()\nx = f, off, f_g\n'
    assert [(m.line, m.role, m.receiver, m.last) for m in syntax.mentions("a.py", text, ["f"])] == [
        (1, "definition", None, 1),
        (2, "call", "a", 3),
        (5, "string", None, 5),
        (7, "comment", None, 7),
        (8, "code", None, 8),
    ]


def test_a_file_that_the_parser_cannot_finish_is_read_by_its_looks(monkeypatch):
    monkeypatch.setattr(parser_process, "SECONDS", 0.5)
    for process in parser_process._processes:
        process.end()
    text = "f<" * 20_000
    assert syntax.parses("A.java", text) is None
    assert syntax.mentions("A.java", text, ["f"])[1].column == 2
    monkeypatch.undo()
    assert syntax.parses("A.java", "class C {}")


@pytest.mark.parametrize("ending", ["py", "c"])
def test_strange_files_neither_hang_nor_crash(ending):
    for text in (
        "f(" * 3000 + ")" * 3000,
        "".join(f"{' ' * n}if f:\n" for n in range(700)),
        'f"{' * 600,
        "int " * 5000 + "f",
        "\ud800\0 f = 1",
    ):
        lines = text.count("\n") + 1
        assert all(one.last <= lines for one in syntax.definitions(f"a.{ending}", text))
        assert syntax.mentions(f"a.{ending}", text, ["f"])
