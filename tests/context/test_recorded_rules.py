"""A diff obeys the rules at both of its ends, beside those on disk."""

import pytest

from askllm.context.collect import collect_within_budget
from askllm.context.given_patch import without_withheld_files
from askllm.context.selection import Selection
from askllm.core.errors import InvalidInputError
from askllm.core.receipt import Omitted
from askllm.core.settings import Settings
from tests.context.project import bodies, reasons
from tests.context.test_nothing_slips import BUG, PNG, blamed

RULE = 'exclude = ["priv/"]'
MANY = "".join(f"line {n}\n" for n in range(20))


async def test_a_deleted_folder_keeps_its_own_rules(project):
    project.commit({"priv/.askllm.toml": 'exclude = ["*"]', "priv/k.py": BUG})
    project.git("rm", "-rq", "priv")
    for selection in ({"diff": "staged"}, {"patch": project.git("diff", "HEAD")}):
        found = await project.collect(**selection)
        assert (found.pieces, reasons(found)["priv/k.py"], blamed(found)) == ((), "excluded", set())


async def test_a_folder_that_moves_with_its_rule_loses_no_file(project):
    project.commit({".askllm.toml": RULE, "priv/k.py": BUG, "priv/m.py": MANY})
    project.git("mv", "priv", "int")
    project.git("rm", "-qf", "int/k.py")
    project.commit({".askllm.toml": 'exclude = ["int/"]'})
    found = await project.collect(diff="HEAD^!")
    assert (list(bodies(found)), blamed(found)) == ([".askllm.toml"], set())


async def test_a_branchs_rules_hold_from_another_checkout(project):
    project.commit()
    project.git("checkout", "-qb", "feat")
    project.commit({".askllm.toml": RULE, "only/.askllm.toml": 'providers = ["ollama"]'})
    project.commit({"priv/k.py": BUG, "only/o.py": "o\n"})
    project.git("checkout", "-q", "main")
    for diff in ("main..feat", "feat^!"):
        found = await project.collect(diff=diff)
        assert reasons(found) == {"priv/k.py": "excluded"}
        assert "only/o.py" in bodies(found.fitted(10_000, ("ollama",)))
        assert "only/o.py" not in bodies(found.fitted(10_000, ("codex",)))
    settings, selection = Settings(project.world.env), Selection(pin=found.pin)
    again = await collect_within_budget(settings, project.root, selection)
    assert list(bodies(again)) == ["only/o.py"]
    assert not again.fitted(10_000, ("codex",)).pieces


async def test_a_rule_that_the_change_removes_still_holds_and_is_told(project):
    project.commit({".askllm.toml": RULE, "priv/k.py": "a\n"})
    project.write({".askllm.toml": "", "priv/k.py": BUG})
    expected = (Omitted("priv/k.py", "excluded", by_change=True),)
    assert (await project.collect(diff="working")).omitted == expected
    project.commit()
    assert (await project.collect(diff="HEAD^!")).omitted == expected


async def test_a_mistake_in_recorded_rules_stops_all_but_its_fix(project):
    project.commit()
    project.commit({".askllm.toml": 'exlude = ["priv/"]'})
    project.write({".askllm.toml": RULE})
    assert list(bodies(await project.collect(diff="working"))) == [".askllm.toml"]
    project.git("checkout", "-qf", "HEAD^")
    with pytest.raises(InvalidInputError, match=r"In commit \w+: .*exlude"):
        await project.collect(diff="HEAD..main")


async def test_a_rule_added_behind_a_link_is_the_changes_own(project):
    (project.root / ".askllm.toml").symlink_to("rules.toml")
    project.commit({"rules.toml": "exclude = []", "pay.py": ""})
    project.write({"rules.toml": 'exclude = ["pay.py"]', "pay.py": BUG})
    assert blamed(await project.collect(diff="working")) == {"pay.py"}
    project.commit()
    project.git("checkout", "-q", "HEAD^")
    assert blamed(await project.collect(diff="main^!")) == {"pay.py"}


async def test_an_edited_file_moved_into_an_excluded_folder_is_told_unstaged_too(project):
    project.commit({".askllm.toml": RULE, "pay.py": MANY})
    (project.root / "pay.py").unlink()
    project.write({"priv/moved.py": MANY + BUG, "priv/other.py": BUG})
    assert blamed(await project.collect(diff="working")) == {"priv/moved.py"}


async def test_a_patch_calls_nothing_binary_that_is_not_known_to_be(project):
    project.commit()
    project.write({"q.xml": BUG.encode("utf-16"), "deploy": f"{BUG}\0\n", "image": PNG})
    project.git("add", "-A")
    assert reasons(await project.collect(patch=project.git("diff", "HEAD"))) == {
        "q.xml": "unreadable",
        "deploy": "unreadable",
        "image": "binary",
    }


async def test_piped_text_loses_only_the_sections_of_withheld_files(project):
    async def screened(text):
        return await without_withheld_files(Settings(project.world.env), project.root, text)

    project.commit({".askllm.toml": RULE, "priv/k.py": "hush 1\n", "z.py": "open 1\n"})
    project.commit({"priv/k.py": "hush 2\n", ".env": "hush=3\n", "a.py": "open 2\n"})
    project.commit({"priv/k.py": "hush 4\n"})
    for options in ([], ["--color=always"], ["--graph"], ["--word-diff"], ["--no-prefix"]):
        text, omitted = await screened(project.git("log", "-p", *options))
        assert ("hush" in text, text.count("open"), text.count("A change")) == (False, 2, 3)
        assert set(omitted) == {Omitted("priv/k.py", "excluded"), Omitted(".env", "secret")}
    patch = project.git("diff", "HEAD^")
    assert (await screened(f"Before\n{patch}3 tests failed\n"))[0] == "Before\n3 tests failed\n"
    assert (await screened(patch[:-4]))[0] == ""
    assert (await screened("--- .env\n+++ .env\n@@ -1 +1 @@\n-a\n+b\nEnd"))[0] == "End"
    for text in ("No diff +++ here\n", project.git("show", "HEAD^", "a.py")):
        assert await screened(text) == (text, ())
