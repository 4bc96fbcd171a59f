"""Where `@path` begins and ends, and which ones are worth a warning."""

import pytest

from askllm.context.mentions import mentions, unmatched_mentions

TREE = ["pay.py", "b.ts", "src/c.py", "app/a.py", "types/a.ts", "文档/说明.md", "my notes.md"]
TREE += ["cafe\u0301.py", "icon@2x.svg", "src/[id]/f.py", "отчёт.md", "Makefile"]


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    root = tmp_path_factory.mktemp("shop")
    for name in TREE:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return root


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("请检查@pay.py的逻辑", ["pay.py"]),
        ("比较@pay.py和@b.ts，还有@src/c.py。", ["pay.py", "b.ts", "src/c.py"]),
        ("@pay.py:1-2を見て、「@b.ts」も", ["pay.py:1-2", "b.ts"]),
        ("@pay.py를 봐줘 ตรวจ@b.tsให้หน่อย", ["pay.py", "b.ts"]),
        ("看@文档/说明.md的内容和@文档里的图", ["文档/说明.md", "文档"]),
        ("@src目录下的c.py和@app/里的代码", ["src", "app/"]),
        ("检查@src/*.py的逻辑，和@*.{ts,md}。", ["src/*.py", "*.{ts,md}"]),
        ("¿@pay.py? «@b.ts» “@src”… و@отчёт.md؟", ["pay.py", "b.ts", "src", "отчёт.md"]),
        ("@pay.py's bug—@b.ts—and **@src/c.py**", ["pay.py", "b.ts", "src/c.py"]),
        ("@pay.py,@b.ts;see:@src/c.py::total", ["pay.py", "b.ts", "src/c.py"]),
        ("die @pay.py-Datei, @Makefile의 <@b.ts>", ["pay.py", "Makefile", "b.ts"]),
        ("See @my notes.md first", ["my notes.md"]),
        (r"See @my\ notes.md", ["my notes.md"]),
        ("See @“my notes.md” and @'b.ts'", ["my notes.md", "b.ts"]),
        ("@icon@2x.svg @src/[id]/f.py", ["icon@2x.svg", "src/[id]/f.py"]),
    ],
)
def test_a_mention_ends_where_the_path_does(workspace, prompt, expected):
    assert (mentions(prompt, workspace), unmatched_mentions(prompt, workspace)) == (expected, [])


def test_an_accent_finds_its_file_however_it_is_stored(workspace):
    (name,) = mentions("@caf\u00e9.py", workspace)
    assert (workspace / name).samefile(workspace / "cafe\u0301.py")


@pytest.mark.parametrize(
    ("prompt", "name"),
    [
        ("Is @pya.py right?", "pya.py"),
        ("请检查@pya.py的逻辑", "pya.py"),
        ("看@src/没有.py的内容", "src/没有.py"),
        ("See @src/gone.py:10-20.", "src/gone.py"),
        ("See @src/utils, please", "src/utils"),
        ("See @lib/gone.xyz", "lib/gone.xyz"),
        ("See @./gone and", "./gone"),
        ("All of @lib/.", "lib/"),
        ('See @"your notes.md"', "your notes.md"),
        ("See @Dockerfile", "Dockerfile"),
    ],
)
def test_a_path_that_names_nothing_is_reported_and_no_part_of_it_is_attached(
    workspace, prompt, name
):
    assert (mentions(prompt, workspace), unmatched_mentions(prompt, workspace)) == ([], [name])


@pytest.mark.parametrize(
    "text",
    [
        *("me@pay.py", "josé@pay.py", "张三@example.com", "git@host.example:a/b.git", "@john.doe"),
        *("@app.route('/a.py')", "@app.get", "@app()", "@pytest.mark.skip", "@Override", "@alice"),
        *("@types/node", "@angular/core@17.1", "@app-team", "@org/team", "@/components/Button"),
        *(
            "https://example.com/@src",
            'echo "$@."',
            "*@*",
            "x=@.",
            "HEAD@{1}",
            '@"text"',
            "@pay.pyc",
        ),
        "```\n@gone.py\n```",
    ],
)
def test_other_uses_of_the_sign_are_only_text(workspace, text):
    assert (mentions(text, workspace), unmatched_mentions(text, workspace)) == ([], [])
