"""What a list of patterns withholds, in `.askllm.toml` and in pairing's files."""

import json

import pytest

from askllm.context.patterns import Admitted, Withheld
from askllm.context.policy import read_policy
from askllm.core.errors import InvalidInputError
from tests.context.project import bodies, reasons

SPELLINGS = {
    "db/dump.csv": [
        *("*.{sql,csv}", "*.{sql, csv}", "*.{csv}", "{db,x}/*.{sql,{t,c}sv}", "*.@(sql|csv)"),
        *("*.(sql|csv)", "*.sql, *.csv", "*.sql;*.csv", "*.sql *.csv", "*.sql\n*.csv", ".csv"),
        *(r"db\*.csv", ".\\db\\", "db//dump.csv", "db/./dump.csv", "db/.", "x/../db", "DB/"),
        *(r".*\.csv$", r"\.(sql|csv)$", "^db/", '"*.csv"', "db/ # ours", "db/dump.csv:1-9"),
        *("/home/me/shop/db", "~/code/shop/db/", r"C:\code\shop\db", "../shop/db", "shop/db"),
    ],
    "db/old/2024.csv": ["db/*", "db/**.csv", "db**", "[[:digit:]]*.csv", "{2019..2025}.csv"],
    "app/[tenant]/page.ts": [
        "app/[tenant]/",
        "[tenant]",
        "app\\[tenant]\\",
        "app/[tenant]/*.[jt]s",
    ],
    "app/t/page.ts": ["app/[tenant]/"],
    "app/[user-id]/[[...slug]]/a.ts": ["[user-id]", "[[...slug]]/", "app/{x,[user-id]}/"],
    "{a,b}/c.py": ["{a,b}/"],
    "notes [old/a.md": ["notes [old"],
    "#draft#": ["#draft#"],
}


@pytest.mark.parametrize(
    ("pattern", "path"), [(one, path) for path, patterns in SPELLINGS.items() for one in patterns]
)
def test_a_pattern_withholds_all_that_it_can_mean_and_nothing_else(tmp_path, pattern, path):
    folder = tmp_path / "shop"
    withheld, admitted = Withheld([pattern], folder), Admitted([f"!{pattern}"], folder)
    assert withheld.matches(path)
    assert not withheld.matches("src/pay.py")
    assert admitted.matches("src/pay.py")
    assert not admitted.matches(path)


@pytest.mark.parametrize(
    ("patterns", "path", "is_withheld"),
    [
        (["*.sql", "!schema.sql"], "db/schema.sql", False),
        (["*.sql", "!./schema.sql"], "schema.sql", False),
        (["*.{sql,csv}", "!rates.csv"], "rates.csv", False),
        (["*.sql", "!{a,b}.sql"], "a.sql", True),
        (["*.ts", "![id].ts"], "[id].ts", True),
        (["*.sql", "!a.sql, b.sql"], "b.sql", True),
        (["private/", "!*.md"], "private/plan.md", True),
        (["private/", "!**/*.md"], "private/plan.md", True),
        (["private/", "!private/README.md"], "private/README.md", False),
        (["*", "!*.py"], "src/a.py", False),
        (["my notes.md"], "notes.md", False),
        ([".*"], "a.py", False),
        (["build/"], "build", False),
        (["src/*.sql"], "lib/src/a.sql", False),
        (["*.[c,h]"], "a.py", False),
    ],
)
def test_an_exception_has_one_reading_and_plain_patterns_are_gits(
    tmp_path, patterns, path, is_withheld
):
    assert Withheld(patterns, tmp_path).matches(path) == is_withheld


def test_a_list_of_what_may_be_sent_takes_braces_but_undoes_nothing_with_them(tmp_path):
    admitted = Admitted(["*.{ts,tsx}", "app/[id]/", "!private/", "private/{a,b}.ts"], tmp_path)
    paths = ["a.tsx", "app/[id]/a.css", "a.py", "private/a.ts"]
    assert [path for path in paths if admitted.matches(path)] == paths[:2]


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [("../other/", "leads out"), ("{a,b}" * 40, "too many"), ("{1..999999999}", "too many")],
)
def test_a_pattern_that_cannot_be_obeyed_is_a_mistake(tmp_path, pattern, cause):
    (tmp_path / ".askllm.toml").write_text(f"exclude = {json.dumps([pattern])}")
    with pytest.raises(InvalidInputError, match=cause):
        read_policy(tmp_path)


async def test_files_and_diffs_obey_every_reading(project):
    project.commit({".askllm.toml": 'exclude = ["*.{sql,csv}", "app/[tenant]/", "old/*"]'})
    hidden = ["a.csv", "app/[tenant]/page.ts", "old/deep/a.py"]
    project.write(dict.fromkeys([*hidden, "b.py"], "x\n"))
    for found in (await project.collect(*hidden, "b.py"), await project.collect(diff="working")):
        assert (list(bodies(found)), reasons(found)) == (
            ["b.py"],
            dict.fromkeys(hidden, "excluded"),
        )
