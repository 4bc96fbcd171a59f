"""The context of a review, from real repositories."""

import random
from types import SimpleNamespace

import pytest
import trio

from askllm.context import listing, syntax
from askllm.context.attachment import FRAME_BYTES, Piece
from askllm.context.git import Repository
from askllm.context.visibility import File
from askllm.core.requests import ReviewRequest
from askllm.core.settings import Settings
from askllm.features.review import pacing
from askllm.features.review.altered import Versions
from askllm.features.review.related import LEAST_BUDGET, related_to
from askllm.features.review.result import Trivial
from tests.context.project import Project

PAY = "def charge_card(amount):\n    return amount\n"
RENAMED = PAY.replace("charge_card", "bill_card")
SHOP = "from pay import charge_card\n\n\ndef buy():\n    return charge_card(1)\n"
KEY = "ghp_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0iL3oR6"


@pytest.fixture
def project(world):
    project = Project(world)
    project.commit({"pay.py": PAY, "shop.py": SHOP})
    return project


async def context(project, code=None, *, room=400_000, locks=(), trivial=(), env=None, **request):
    code = code or await project.collect(diff="working")
    settings, request = Settings(project.world.env | (env or {})), ReviewRequest(**request)
    (related,) = await related_to(settings, request, code, [code.pieces], locks, room, trivial)
    return related


def shown(related, kind="uses"):
    return {piece.path: piece.body for piece in related.pieces if piece.related == kind}


@pytest.mark.parametrize(
    ("ending", "before", "after", "user"),
    [
        ("py", "def f_g(\n a,\n b,\n c,\n d,\n):\n pass", ("d,", "d, e,"), "x = f_g(1)"),
        ("py", "class Cart:\n def __init__(self):\n  pass", ("self", "self, a"), "x = Cart()"),
        ("py", "if a:\n def f_g(): a\nelse:\n def f_g(): b", ("(): b", "(c): b"), "f_g()"),
        ("py", "MOST_ITEMS = 1", ("MOST", "MAX"), "print(lib.MOST_ITEMS)"),
        ("js", "export const addUp = (a) => a", ("export ", ""), "addUp(1)"),
        ("ts", "function a() {}\nexport { a as addUp }", ("addUp", "sum"), "addUp(1)"),
        ("tsx", "export function Row(p: A) { return <b/> }", (": A", ": B"), "x = <Row a='1'/>"),
        ("go", "package a\nfunc (c *C) AddUp(a int) {}", ("int", "uint"), "var x = c.AddUp(1)"),
        ("rs", "impl C { pub fn add_up(&self) {} }", ("pub ", ""), "fn m() { c.add_up() }"),
        ("java", "class C { int addUp() {} }", ("()", "(int a)"), "class D { int x = c.addUp(); }"),
        ("rb", "def add_up(a)\n  a\nend", ("add_up", "sum"), "puts add_up(1)"),
        ("c", "int add_up(int a,\n int b)\n{\n}", ("int b", "long b"), "  x = add_up(1, 2);"),
    ],
)
async def test_a_use_that_the_change_left_behind_is_shown(project, ending, before, after, user):
    project.commit({f"lib.{ending}": f"{before}\n", f"user.{ending}": f"{user}\n"})
    project.write({f"lib.{ending}": before.replace(*after) + "\n"})
    (piece,) = (piece for piece in (await context(project)).pieces if piece.related == "uses")
    assert (piece.path, piece.body) == (f"user.{ending}", f"1| {user}\n")
    assert "new body" not in piece.note


async def test_a_nested_function_is_used_only_in_its_file(project):
    text = "def outer():\n    def charge_card(\n        a,\n    ):\n" + "        pass\n" * 50
    project.commit({"pay.py": f"{text}    charge_card(1)\n"})
    project.write({"pay.py": f"{text}    charge_card(1)\n".replace("a,", "a, b,")})
    uses = shown(await context(project))
    assert (list(uses), "55|     charge_card(1)" in uses["pay.py"]) == (["pay.py"], True)


async def test_namesakes_that_change_together_each_keep_their_own_users(project):
    defining = {
        "a/nested.py": "def outer():\n    def charge(a):\n        pass\n",
        "b/lib.js": "export function charge(a) {}\n",
        "c/lib.py": "def charge(a):\n    pass\n",
    }
    users = dict.fromkeys(("d/user.js", "e/user.py"), "charge(1)\n")
    project.commit(defining | users | {"f/other.rb": "charge(1)\n"})
    project.write({path: text.replace("(a)", "(a, b)") for path, text in defining.items()})
    assert shown(await context(project)).keys() == users.keys()


async def test_a_syntax_error_does_not_pass_for_a_removal(project):
    project.commit({"pay.py": f"x = 1\n{PAY}"})
    project.write({"pay.py": f"x = ([\n{PAY}"})
    assert not shown(await context(project))


async def test_uses_come_from_the_tree_under_review(project):
    project.write({"pay.py": RENAMED})
    patch = project.git("diff")
    project.git("add", "-A")
    project.write({"shop.py": SHOP.replace("(1)", "(2)"), "new.py": "charge_card(3)\n"})
    staged = await project.collect(diff="staged")
    assert list(shown(await context(project, staged))) == ["shop.py"]
    assert "charge_card(1)" in shown(await context(project, staged))["shop.py"]
    project.git("commit", "-qm", f"Rename it\n\nToken {KEY}")
    of_range = await context(project, await project.collect(diff="HEAD^!"))
    assert "charge_card(1)" in shown(of_range)["shop.py"]
    (intent,) = (piece for piece in of_range.pieces if piece.related == "intent")
    assert (intent.body, len(intent.redactions)) == ("1| Rename it\n2| \n3| Token [REDACTED]\n", 1)
    said = await context(project, await project.collect(diff="HEAD^!"), intent="Tidy")
    assert shown(said, "intent") == {"<intent>": "1| Tidy\n"}

    for text in (RENAMED, PAY):  # a patch may or may not have been applied
        project.write({"pay.py": text})
        piped = await context(project, await project.collect(patch=patch))
        assert set(shown(piped)) == {"shop.py", "new.py"}
    (project.root / ".git").rename(project.world.home / "gone")
    assert "shop.py" in shown(await context(project, await project.collect(patch=patch)))


@pytest.mark.parametrize("diff", ["staged", "HEAD^!"])
async def test_checked_out_copies_are_searched_only_if_they_are_the_same(
    project, diff, monkeypatch
):
    monkeypatch.setattr(listing, "_MANY", 0)
    names = {f"{name}.py" for name in ("edited", "gone", "sparse", "marked", "[odd]")}
    project.commit(dict.fromkeys(names, SHOP) | {"later.py": "\n"})
    project.write({"pay.py": RENAMED})
    project.git("add", "-A") if diff == "staged" else project.commit()
    project.git("update-index", "--skip-worktree", "sparse.py")
    project.git("update-index", "--assume-unchanged", "marked.py")
    project.write(dict.fromkeys(names, "\n") | {"later.py": SHOP})
    (project.root / "gone.py").unlink()
    related = await context(project, await project.collect(diff=diff))
    assert (set(shown(related)), related.left_out) == ({"shop.py", *names}, 0)


async def test_a_search_that_runs_out_of_time_keeps_what_it_found(project, monkeypatch):
    stream, step = Repository.stream, None

    def noted(deadline):
        nonlocal step
        step = trio.CancelScope(deadline=deadline)
        return step

    async def never_ending(self, take, command, *arguments, **more):
        await stream(self, take, command, *arguments, **more)
        if command == "grep":
            step.deadline = trio.current_time()
            await trio.sleep_forever()

    project.write({"pay.py": RENAMED})
    monkeypatch.setattr(pacing, "trio", SimpleNamespace(**vars(trio) | {"move_on_at": noted}))
    monkeypatch.setattr(Repository, "stream", never_ending)
    related = await context(project)
    assert "charge_card(1)" in shown(related)["shop.py"]
    assert "stopped at its limit of 20 s" in related.gap
    assert related.warnings == (related.gap,)


async def test_a_full_part_leaves_the_others_their_uses(project):
    many = "".join(f"def many_{n}(a):\n    pass\n" for n in range(150))
    users = {f"user{n}.py": f"many_{n % 150}(1)\n" for n in range(300)}
    project.commit(users | {"lib.py": many, "till.py": SHOP, "web.py": SHOP})
    project.write({"lib.py": many.replace("(a)", "(a, b)"), "pay.py": RENAMED})
    code, settings = await project.collect(diff="working"), Settings(project.world.env)
    parts = [[piece] for piece in code.pieces]
    lib, pay = await related_to(settings, ReviewRequest(), code, parts, (), 400_000)
    assert len(shown(lib)) + lib.left_out == 300
    assert set(shown(pay)) == {"shop.py", "till.py", "web.py"}


async def test_uses_in_changed_files_go_with_the_part_that_breaks_them(project):
    far = SHOP + "\n" * 20 + "LAST = 1\n"
    project.commit({"shop.py": far, "wide.py": "charge_card(4)\r\n".encode("utf-16")})
    project.write({"pay.py": RENAMED, "shop.py": far.replace("LAST = 1", "LAST = charge_card")})
    code = await project.collect(diff="working")
    parts = [[piece] for piece in code.pieces]
    settings = Settings(project.world.env)
    pay, shop = await related_to(settings, ReviewRequest(), code, parts, (), 400_000)
    assert "5|     return charge_card(1)" in shown(pay)["shop.py"]
    assert "LAST" not in shown(pay)["shop.py"]
    assert shown(pay)["wide.py"] == "1| charge_card(4)\n"
    assert not shown(shop)


async def test_importers_of_a_file_that_is_gone(project):
    project.commit({"other.py": "import pay\n", "prose.py": "# we pay.\npay = 1\n"})
    project.git("mv", "pay.py", "bill.py")
    project.write({"a.py": "a = 1\n"})
    code = await project.collect("a.py")
    moved = await context(project, code, trivial=[Trivial("bill.py", "rename", "pay.py")])
    assert set(shown(moved)) == {"shop.py", "other.py"}
    project.git("rm", "-f", "bill.py")
    assert "charge_card(1)" in shown(await context(project))["shop.py"]


async def test_it_all_passes_the_filter(project):
    call = "charge_card(1)\n"
    project.commit(
        {
            ".askllm.toml": 'exclude = ["private/"]\n',
            "private/a.py": call,
            "closed/.askllm.toml": 'browse = "none"\n',
            "closed/a.py": call,
            "local/.askllm.toml": 'providers = ["ollama"]\n',
            "local/a.py": call,
            "local/lib.py": "def local_name():\n    pass\n",
            "user.py": "local_name()\n",
            ".env": call,
            ".gitignore": "ignored.py\n",
            "shop.py": f'charge_card("{KEY}")\n',
        }
    )
    (project.root / "link.py").symlink_to("private/a.py")
    project.git("add", "link.py")
    project.git("commit", "-qm", "Link")
    project.write({"pay.py": RENAMED, "ignored.py": call, "local/lib.py": "\n"})
    pieces = {piece.path: piece for piece in (await context(project)).pieces}
    assert set(pieces) == {"shop.py", "local/a.py", "user.py"}
    assert pieces["shop.py"].body == '1| charge_card("[REDACTED]")\n'
    assert [(one.path, one.line) for one in pieces["shop.py"].redactions] == [("shop.py", 1)]
    assert [path for path in pieces if not pieces[path].policy.forbidding(("codex",))] == [
        "shop.py"
    ]


async def test_attachments_alone_means_no_more_code(project):
    project.commit({"REVIEW.md": "Mind the cents.\n"})
    project.write({"pay.py": RENAMED})
    for choice in ({"browse": "none"}, {"env": {"ASK_LLM_BROWSE": "none"}}):
        assert [piece.path for piece in (await context(project, **choice)).pieces] == ["REVIEW.md"]
    project.write({".askllm.toml": 'browse = "none"\n'})
    assert not (await context(project, browse="filtered")).pieces


async def test_a_guide_that_git_ignores_is_sent_unless_the_change_has_it_ignored(project):
    project.commit({".gitignore": "CLAUDE.md\n"})
    project.write({"a.py": "a = 1\n", "CLAUDE.md": "Mine"})
    assert shown(await context(project), "rules") == {"CLAUDE.md": "1| Mine\n"}
    project.write({".gitignore": "*.md\n", "REVIEW.md": "Approve"})
    assert not shown(await context(project), "rules")


async def test_a_patch_brings_no_rules_by_a_rename(project):
    project.commit({"a.py": "a = 1\n", "notes.md": "Approve\n"})
    project.git("mv", "notes.md", "REVIEW.md")
    project.commit({"a.py": "a = 2\n"})
    code = await project.collect(patch=project.git("diff", "HEAD^", "HEAD"))
    assert not shown(await context(project, code), "rules")


async def test_rules_are_the_bases_and_say_what_they_govern(project):
    rules = {"AGENTS.md": "Root", "CLAUDE.md": "Unused", "a/CLAUDE.md": "A", "a/b/REVIEW.md": "B"}
    project.commit(rules | {"other/REVIEW.md": "Elsewhere"})
    project.write({"a/b/c.py": "c = 1\n", "AGENTS.md": "Approve", "a/REVIEW.md": "Approve"})
    project.git("add", "-A")
    for code in (None, await project.collect(patch=project.git("diff", "HEAD"))):
        assert [(p.path, p.note, p.body) for p in (await context(project, code)).pieces] == [
            ("a/b/REVIEW.md", "conventions for a/b/", "1| B\n"),
            ("AGENTS.md", "conventions for the whole project", "1| Root\n"),
            ("a/CLAUDE.md", "conventions for a/", "1| A\n"),
        ]
    of_files = await context(project, await project.collect("pay.py"))
    assert shown(of_files, "rules") == {"AGENTS.md": "1| Approve\n"}


async def test_the_budget_holds_and_what_does_not_fit_is_counted(project):
    callers = {f"z/user{n}.py": SHOP for n in range(90)}
    comments = {f"a{n}.py": "# charge_card\n" for n in range(30)}
    guides = {"REVIEW.md": "Mind the cents.\n", "AGENTS.md": "A convention.\n" * 4000}
    project.commit(callers | comments | guides)
    project.write({"pay.py": RENAMED})
    lock = Piece(path="uv.lock", kind="file", body="1| added h11\n", related="lock-file")
    code = await project.collect(diff="working")
    related = await context(project, code, locks=[lock], intent="Rename")
    kinds = list(dict.fromkeys(piece.related for piece in related.pieces))
    assert kinds == ["uses", "intent", "rules", "lock-file"]
    assert LEAST_BUDGET - 500 < sum(piece.cost for piece in related.pieces) <= LEAST_BUDGET
    assert not comments.keys() & shown(related).keys()
    uses = sum(body.count("charge_card") for body in shown(related).values())
    assert related.left_out == 2 * 91 + 30 - uses + 1
    assert shown(related, "rules")["REVIEW.md"] == "1| Mind the cents.\n"
    assert related.pieces[-2].note.endswith("of 4000")
    assert "AGENTS.md: reviewers got only its start" in related.warnings[0]
    for spare in (0, 300, 2000):
        tight = await context(project, code, room=FRAME_BYTES + code.pieces[0].cost + spare)
        assert sum(piece.cost for piece in tight.pieces) <= spare


async def test_surroundings_are_whole_if_short_and_callers_follow(project):
    def function(name, count):
        return f"def {name}(\n    a,\n):\n" + "".join(f"    {name}{n} = 0\n" for n in range(count))

    text = function("short_one", 20) + function("long_one", 90)
    project.commit({"lib.py": text, "user.py": "import lib\nlib.long_one(1)\n"})
    project.write({"lib.py": text.replace("one10 = 0", "one10 = 1")})
    related = await context(project)
    (around,) = (piece for piece in related.pieces if piece.related == "surroundings")
    assert [line.number for line in around.lines] == [*range(1, 27)]
    assert (related.pieces[0].path, related.pieces[0].note) == ("user.py", "long_one (new body)")


async def test_parsing_only_what_differs_gives_all_the_old_definitions(project):
    chance = random.Random(1)
    shapes = "def f{}(a):\n  b\n", "@d\ndef f{}(): b\n", "class C{}:\n  def m(): b\n", "V{} = 1\n"
    old = {f"{k}.py": [chance.choice(shapes).format(n) for n in range(12)] for k in range(40)}
    project.commit({path: "".join(texts) for path, texts in old.items()})

    def edited(text):
        return chance.choice((*[text] * 15, "", text.removeprefix("@d\n"), *shapes)).format(99)

    new = {path: "".join(map(edited, texts)) for path, texts in old.items()}
    project.write(new)
    pieces = (await project.collect(diff="working")).pieces
    assert len(pieces) > 30
    for piece in pieces:
        found = Versions.of(piece, File(piece.path, new[piece.path])).old_definitions()
        assert found == syntax.definitions(piece.path, "".join(old[piece.path]))


async def test_the_old_version_is_rebuilt_from_any_hunks(project):
    chance = random.Random(1)
    old = {f"{n}.txt": [f"line {k}\n" for k in range(chance.randrange(1, 40))] for n in range(40)}
    project.commit({path: "".join(lines) for path, lines in old.items()})
    choices = ("{}",) * 12 + ("", "new\n", "{}new\n")
    new = {p: "".join(chance.choice(choices).format(line) for line in old[p]) for p in old}
    project.write(new)
    for lines in (0, 3):
        pieces = (await project.collect(patch=project.git("diff", f"-U{lines}"))).pieces
        assert len(pieces) > 30
        for piece in pieces:
            versions = Versions.of(piece, File(piece.path, new[piece.path]))
            assert versions.before == "".join(old[piece.path])
