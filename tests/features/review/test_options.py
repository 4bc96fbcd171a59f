"""From the options of `askllm review` and the `review` tool to what is asked and decided."""

import json

import pytest

from tests.features.review.scene import SEATS, change, commit, finding, script
from tests.support.in_process import run_here


def review(world, *arguments):
    return run_here(world, "review", "-p", SEATS, *arguments)


def test_the_teams_gate_holds_until_an_option_lifts_it(world):
    change(world, **{".askllm.toml": '[review]\nfail_on = "high"\nignore = ["not-found"]\n'})
    script(world, xai=[finding(), finding(evidence="nowhere()", title="Invented")])

    def blocking(*arguments):
        done = review(world, "--json", "--no-cross-check", *arguments)
        return done.returncode, sum("blocking" in f for f in json.loads(done.stdout)["findings"])

    assert blocking() == (1, 1)
    assert blocking("--ignore", "none") == (1, 2)
    assert blocking("--ignore", "disputed,single") == blocking("--fail-on", "never") == (0, 0)
    assert len(world.mock.asked()) == 2
    blocking("--fresh")
    assert len(world.mock.asked()) == 4


@pytest.mark.parametrize("arguments", ["--max-parts 0", "--timeout nan", "--ignore sometimes"])
def test_a_bad_value_names_its_flag(world, arguments):
    change(world)
    done = review(world, *arguments.split())
    assert (done.returncode, world.mock.asked()) == (2, [])
    assert arguments.split()[0] in done.stderr


def test_a_path_is_from_the_working_folder(world):
    change(world, **{"orders.py": "a = 1\n"})
    world.write("orders.py", "a = 2\n")
    world.project /= "shop"
    done = review(world, "--path", "orders.py", "--dry-run", "--json")
    sent = json.loads(done.stdout)["context"]["sent"]
    assert [entry["path"] for entry in sent if "related" not in entry] == ["shop/orders.py"]


async def test_the_tool_takes_the_same_options(world):
    change(world, **{"other.py": "a = 1\n"})
    world.write("other.py", "a = 'narrowed away'\n")
    script(world, xai=[finding()])
    given = {"paths": ["shop"], "intent": "Saves a query.", "crossCheck": False, "maxParts": 1}
    async with world.serve() as server:
        for fresh, calls in ((False, 2), (False, 2), (True, 4)):
            await server.call("review", providers=SEATS.split(","), fresh=fresh, **given)
            assert len(world.mock.asked()) == calls
    prompt = world.mock.asked("xai")[0].prompt
    assert ("Saves a query." in prompt, "narrowed away" in prompt) == (True, False)


def test_a_large_review_says_its_calls_first_and_its_gaps_last(world):
    commit(world, {"README": "Shop.\n"})
    for name in "abc":
        world.write(f"{name}/m.py", "".join(f"{name}_{n} = compute({n})\n" for n in range(1600)))
    script(world)
    done = review(world, "--max-parts", "2")
    first, *_, last = done.stderr.splitlines()
    assert (done.returncode, len(world.mock.asked())) == (3, 4)
    assert "2 parts take 4 calls" in first
    assert "raise --max-parts" in last
