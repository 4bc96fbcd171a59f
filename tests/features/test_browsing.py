"""What a seat read, as each result and each front end tells it."""

import io
import json

import pytest
import trio
from attrs import evolve
from rich.console import Console

from askllm.core.errors import InvalidInputError, UnavailableError
from askllm.core.panel import Progress, Seat
from askllm.core.receipt import Omitted, Receipt, Sent
from askllm.core.requests import BrainstormRequest, DoctorRequest, EditRequest
from askllm.features import receipts
from askllm.features.ask.wording import answer_fields, answer_text, plain_text
from askllm.features.brainstorm.wording import brainstorm_fields, brainstorm_text
from askllm.features.compare.wording import panel_fields, panel_text
from askllm.features.doctor.wording import report_text
from askllm.features.edits.wording import proposal_text
from askllm.features.review.report import review_fields, review_markdown
from askllm.features.review.sarif import review_sarif
from askllm.frontends.cli.terminal.panel import print_panel
from askllm.frontends.cli.terminal.rows import review_rows
from askllm.frontends.cli.terminal.streaming import Stream
from askllm.frontends.mcp.progress import Reporter
from askllm.frontends.results.jobs import shown
from askllm.providers import events
from askllm.providers.registry import create_providers
from askllm.service import backend
from tests.actors.scripted import Scripted
from tests.context.project import Project
from tests.features.review.scene import change, commit, finding, git, payload
from tests.mock import say
from tests.pair.host import Host
from tests.support.in_process import run_here
from tests.support.planted import TOKEN
from tests.support.stand_ins import install_agy

BROWSES = {
    "keen": ("filtered", "none", "native"),
    "plain": ("none", "filtered"),
    "blind": ("none",),
    "wild": ("native",),
}
NATIVE = "browsed natively"


class Seats:
    """Each takes the steps of `script`, or of the next in `rounds`: it reads a path, raises an
    error, or awaits a function. The last step is its answer."""

    def __init__(self):
        self.script, self.rounds = ["pay.py", ".env", payload()], []
        self.attempts, self.heard, self.with_built_in = [], "", False

    async def behave(self, provider, attempt, transcript):
        self.attempts.append(attempt)
        *steps, text = self.rounds.pop(0) if self.rounds else self.script
        for step in steps:
            if isinstance(step, Exception):
                raise step
            if callable(step):
                await step(transcript)
            elif attempt.reader:
                self.heard += (await attempt.reader.call("read", {"path": step})).text
        return text

    def create(self, settings, only):
        providers = [Scripted(name, self.behave, settings) for name in BROWSES]
        for provider in providers:
            provider.spec = evolve(provider.spec, browses=BROWSES[provider.spec.name])
        return providers + (create_providers(settings) if self.with_built_in else [])


@pytest.fixture
def seats(world, monkeypatch):
    world.write("pay.py", "rate = 3\n")
    world.write(".env", "WORD=planted\n")
    world.write(".gitignore", ".env\n")
    seats = Seats()
    monkeypatch.setattr(backend, "create_providers", seats.create)
    return seats


def told(fields):
    """A seat's browsing, in short."""
    read = [entry["path"] for entry in fields.get("read", ()) if entry["bytes"] > 0]
    return fields.get("browse"), read, [tuple(one.values()) for one in fields.get("refused", ())]


READ_BOTH = ("filtered", ["pay.py"], [(".env", "secret")])


async def test_an_answer_says_what_was_read_and_so_does_its_stored_job(world, seats):
    heard = []
    async with world.connect() as llm:
        answer = await llm.ask("Why?", provider="keen", on_progress=heard.append)
    assert "reading pay.py" in [one.activity for one in heard if one.kind == "reading"]
    assert told(answer_fields(answer)["context"]) == READ_BOTH
    async with world.connect() as llm:
        page = shown(await llm.history.find(answer.job_id))
    assert told(page.fields["context"]) == READ_BOTH
    assert page.text.endswith(" bytes: pay.py]\n[Refused: .env (secret)]")


async def test_only_a_native_seat_adds_words_to_an_answer_that_read_nothing(world, seats):
    seats.script = ["Fine."]
    async with world.connect() as llm:
        answers = {name: await llm.ask("Why?", provider=name) for name in BROWSES}
        edit = await llm.run(EditRequest(prompt="Fix it.", provider="wild"))
    wild = answers.pop("wild")
    assert all(
        NATIVE in text for text in (answer_text(wild), plain_text(wild), proposal_text(edit))
    )
    assert "read" not in answer_fields(wild)["context"]  # an empty list would be untrue
    for answer in answers.values():
        assert answer_text(answer).endswith(f"[Job ID: {answer.job_id}]")
        assert plain_text(answer) == "Fine."


async def test_every_feature_keeps_to_the_argument_and_follow_ups_keep_to_it_too(world, seats):
    change(world)
    async with world.connect() as llm:
        await llm.run(EditRequest(prompt="Fix it.", provider="keen", browse="none"))
        await llm.run(BrainstormRequest(prompt="How?", participants="keen", browse="none"))
        await llm.review(providers="keen,plain", browse="none")
        first = await llm.ask("Why?", provider="keen", browse="none")
        panel = await llm.ask_many("And?", providers="keen", continue_from=first.job_id)
        last = await llm.ask("So?", continue_from=panel.job_id)
        assert [one.reader for one in seats.attempts] == [None] * 7
        wider = await llm.ask("Look.", continue_from=last.job_id, browse="filtered")
        assert told(answer_fields(wider)["context"]) == READ_BOTH
        with pytest.raises(InvalidInputError, match=r"Only your config\.toml"):
            await llm.ask_many("Why?", browse="native")


async def test_each_seat_of_a_panel_has_its_own_account_even_if_it_failed(world, seats, capsys):
    world.write("pay.py", f'token = "{TOKEN}"\n')
    seats.script = ["pay.py", ".env", UnavailableError("it broke"), ""]
    async with world.connect() as llm:
        panel = await llm.ask_many("Why?", providers="keen,wild")
        held = await llm.run(BrainstormRequest(prompt="How?", participants="keen,wild"))
    for entries in (panel_fields(panel)["results"], brainstorm_fields(held)["participants"]):
        assert list(map(told, entries)) == [READ_BOTH, ("native", [], [])]
    print_panel(panel)
    for text in (panel_text(panel), brainstorm_text(held), capsys.readouterr().out):
        assert all(words in text for words in ("bytes: pay.py]", ".env (secret)]", NATIVE))
        assert "[Redacted: pay.py:1 (" in text


@pytest.mark.parametrize(("seat", "account"), [("keen", READ_BOTH), ("wild", ("native", [], []))])
async def test_a_seat_that_is_cut_off_keeps_its_account(world, seats, seat, account):
    begun = trio.Event()

    async def stall(transcript):
        transcript.add(events.Text("So far"))
        begun.set()
        await trio.sleep_forever()

    seats.script = ["pay.py", ".env", stall, ""]
    async with world.connect() as llm:
        job = await llm.submit("Why?", provider=seat)
        await begun.wait()
        llm.service.stop(job.id)
        fields = shown(await llm.service.follow(job.id)).fields
    assert (fields["status"], told(fields["context"])) == ("partial", account)


@pytest.mark.parametrize("ending", [[payload()], ["Still prose."], [UnavailableError("no"), ""]])
async def test_both_rounds_of_a_second_ask_are_on_the_account(world, seats, ending):
    change(world)
    seats.rounds = [["pay.py", ".env", "Prose."], ["shop/orders.py", "pay.py", ".env", *ending]]
    world.write(".git/info/exclude", "vendor/\n")
    world.write("vendor/key.py", f'token = "{TOKEN}"\n')
    seats.rounds[0].insert(1, "vendor/key.py")
    async with world.connect() as llm:
        review = await llm.review(providers="plain")
    assert [one.path for one in review.context.redactions] == ["vendor/key.py"]
    (fields,) = review_fields(review)["seats"]
    read = ["pay.py", "vendor/key.py", "shop/orders.py"]
    assert told(fields) == ("filtered", read, [(".env", "secret")])


async def test_a_public_review_says_how_each_seat_browsed_and_names_no_local_path(world, seats):
    change(world)
    outside = world.write("../accounts/alice/notes.txt", "mine")
    seats.script = ["pay.py", str(outside), "../accounts/alice/gone", "a\n```\n# b", payload()]
    async with world.connect() as llm:
        review = await llm.review(providers="keen,blind,wild")
    markdown, sarif = review_markdown(review), json.dumps(review_sarif(review))
    for text in (markdown, sarif):
        assert f"wild {NATIVE}" in text
        assert "blind could read nothing" in text
        assert "alice" not in text
    assert "[keen was refused: …/notes.txt (outside)" in markdown
    assert "\n# b" not in markdown


async def test_a_quotation_is_looked_up_in_the_tree_under_review(world, seats):
    commit(world, {"a.py": "one = 1\n", "rates.py": "rate_then = compute(3)\n"})
    commit(world, {"a.py": "one = 2\n"})
    world.write("rates.py", "rate_staged = compute(4)\n")
    git(world, "add", "rates.py")
    world.write("rates.py", "rate_on_disk = compute(5)\n")
    quoted = ("rate_then = compute(3)", "rate_on_disk = compute(5)")
    claims = (finding(title=one, evidence=one, file="rates.py", line=1) for one in quoted)
    seats.script = [payload(*claims)]
    async with world.connect() as llm:
        for diff, there in {"HEAD^!": quoted[:1], "staged": (), "working": quoted[1:]}.items():
            review = await llm.review(providers="keen", diff=diff)
            found = [one for one in review.findings if one.place and not one.place.removed]
            assert tuple(one.title for one in found) == there


async def test_a_dry_run_shows_how_each_seat_would_browse_and_the_guide(world, seats):
    change(world, **{"AGENTS.md": "Money is whole cents.\n"})
    async with world.connect() as llm:
        answer = await llm.ask("Why?", provider="keen", dry_run=True)
        panel = await llm.ask_many("Why?", providers="keen,plain,wild", dry_run=True)
        review = await llm.review(providers="plain,wild", dry_run=True)
    assert "Browse: filtered" in answer_text(answer)
    assert "would be handed AGENTS.md" in answer_text(answer)
    ahead = [("filtered", ["AGENTS.md"], []), ("none", [], []), ("native", [], [])]
    assert list(map(told, panel_fields(panel)["results"])) == ahead
    assert "browse: native" in panel_text(panel)
    assert "- plain: filtered" in review_markdown(review)
    assert not seats.attempts


def test_hundreds_of_files_and_endless_names_are_cut_short():
    read = tuple(Sent(f"{n}.py", 10) for n in range(700))
    refused = (Omitted("x" * 99_999, "missing"), Omitted("a\x1b[2J\nb", "missing"))
    receipt = Receipt(root="/", browse="filtered", read=read, refused=refused)
    fields, text = receipts.receipt_fields(receipt), receipts.receipt_text(receipt)
    assert (len(fields["read"]), fields["moreRead"]) == (100, 600)
    assert len(json.dumps(fields)) < 5000
    assert text.startswith("[Read 7,000 bytes: 0.py")
    assert "and 670 more]" in text
    assert [line.isprintable() and len(line) < 400 for line in text.split("\n")] == [True, True]


def test_the_commands_take_browse_and_tell_what_was_read(world, seats):
    change(world)
    done = run_here(world, "ask", "-p", "plain", "--browse", "filtered", "Why?")
    assert "[Refused: .env (secret)]" in done.stderr
    for command in ("compare", "brainstorm"):
        done = run_here(world, command, "-p", "plain", "--browse", "filtered", "Why?")
        assert "[Refused: .env (secret)]" in done.stdout
    done = run_here(world, "review", "-p", "keen", "--browse", "none")
    assert "keen could read nothing" in done.stdout
    done = run_here(world, "repl", "--browse", "native")
    assert (done.returncode, "ASK_LLM_BROWSE" in done.stderr) == (2, True)


async def test_the_doctor_shows_how_each_seat_browses_and_sends_only_its_question(world, seats):
    world.write("AGENTS.md", "Money is whole cents.\n")
    seats.with_built_in = True  # the report has a field for each one's time limit
    async with world.connect() as llm:
        report, _ = await llm.run(DoctorRequest(live=True))
        browses = [row.browse for row in report.providers[:4]]
        assert browses == ["filtered", "none", "none", "native"]
        assert "browse: none (filtered in a review)" in report_text(report)
        assert [(one.reader, one.guide) for one in seats.attempts] == [(None, "")] * 4
        world.write(".askllm.toml", 'browse = "filtered"')
        report, _ = await llm.run(DoctorRequest())
    assert [row.name for row in report.providers[:4] if not row.ready] == ["Wild"]


async def test_pairings_reviewer_reads_only_what_pairing_may_send(world, seats):
    host = Host(world)
    host.mark(reviewer="plain")
    world.write(".codex-pair/include", "*.py\n")
    world.write(".codex-pair/ignore", "private/\n")
    for path in ("private/rates.py", "customers.csv"):
        world.write(path, "planted\n")
    seats.script = ["pay.py", "private/rates.py", "customers.csv", payload()]
    await host.review()
    refused = [("private/rates.py", "excluded"), ("customers.csv", "excluded")]
    assert told(host.log()[-1]) == ("filtered", ["pay.py"], refused)
    assert "planted" not in seats.heard
    host.mark(reviewer="wild")
    assert [NATIVE in await host.review() for _ in ("asked", "cached")] == [True, True]
    assert host.log()[-1]["verdict"] == "cached"


async def test_progress_shows_what_is_being_read_and_keeps_the_text_so_far(autojump_clock):
    seat, sent = Seat("keen"), []
    reading = Progress(seat, "reading", activity="reading src/pay.py\n\x1b[2Jmore")

    async def send(progress, total, message):
        sent.append(message)

    screen = io.StringIO()
    console = Console(file=screen, force_terminal=True, force_interactive=True, width=80, height=20)
    reporter, stream = Reporter("ask-llm", send), Stream(console)
    async with reporter.reporting(), review_rows(console) as rows:
        for progress in (Progress(seat, "started"), Progress(seat, "text", "Let me"), reading):
            for hear in (reporter.hear, stream.hear, rows):
                hear(progress)
        await trio.sleep(1)
    in_rows = screen.getvalue()
    stream.draw()
    streamed = screen.getvalue().removeprefix(in_rows)
    assert all("reading src/pay.py more" in seen for seen in (sent[1], in_rows, streamed))
    assert all("Let me" in seen for seen in (sent[1], streamed))


async def test_the_tools_offer_two_words_and_refuse_a_seat_that_cannot_keep_to_them(world, mock):
    install_agy(world)
    async with world.serve(ASK_ANTIGRAVITY_ALLOW_UNISOLATED="1") as server:
        for name in ("ask-llm", "ask-cursor-agent", "multi-llm", "review"):
            offered = server.tools[name]["inputSchema"]["properties"]["browse"]
            assert offered["enum"] == ["filtered", "none"]
        lifted = await server.call("multi-llm", prompt="Why?", browse="native")
        held = await server.ask("antigravity", "Why?", browse="filtered")
        free = await server.ask("antigravity", "Why?")
    assert (lifted.error_kind, held.error_kind) == ("invalid-input", "refused")
    assert "ASK_LLM_BROWSE" in lifted.text
    assert (free.fields["context"]["browse"], NATIVE in free.text) == ("native", True)
    assert not mock.asked()


def test_the_repl_keeps_to_browse_until_told_and_machine_tells_of_a_native_seat(world):
    install_agy(world)
    world.env["ASK_ANTIGRAVITY_ALLOW_UNISOLATED"] = "1"
    lines = "/provider antigravity\n/browse native\nOne\n/browse\nTwo\n"
    done = world.run("repl", "--browse", "none", stdin=lines)
    lifted, held = (line for line in done.stdout.splitlines() if line.startswith("[error]"))
    assert "must be filtered or none" in lifted
    assert "reads with its own tools" in held
    assert done.stderr.count(NATIVE) == 1
    request = {"schemaVersion": 1, "requestId": "request-1", "role": "review", "readOnly": True}
    request |= {"provider": "antigravity", "prompt": say(payload())}
    assert f"antigravity {NATIVE}" in world.run("machine", stdin=json.dumps(request)).stderr


async def test_a_clis_own_rules_hold_for_a_reviews_context_and_its_check(world, seats, monkeypatch):
    def withheld(provider, question):
        return ("staff/",) if provider.spec.name == "keen" else ()

    monkeypatch.setattr(Scripted, "withheld", withheld)
    project, use = Project(world), "salary = charge_card(9000)"
    files = {"staff/use.py": f"{use}\n", "staff/other.py": "bonus = 7000\n"}
    project.commit(files | {"lib.py": "def charge_card(amount):\n    pass\n"})
    project.write({"lib.py": "def bill_card(amount):\n    pass\n"})
    found = [
        finding(file=path, line=1, evidence=text.strip(), title=f"Wrong {text[:5]}")
        for path, text in files.items()
    ]

    async def behave(provider, attempt, transcript):
        seats.attempts.append(attempt)
        return payload(*found) if provider.spec.name == "plain" else payload()

    seats.behave = behave
    async with world.connect() as llm:
        review = await llm.review(providers="keen,plain", diff="working")
    heard = {"keen": "", "plain": ""}
    for attempt in seats.attempts:
        heard[attempt.question.provider] += attempt.question.prompt
    assert [one.citation for one in review.findings] == ["verified"] * 2
    assert use in heard["plain"]
    assert "bill_card" in heard["keen"]
    assert not any(word in heard["keen"] for word in ("salary", "bonus"))
