"""What changes between an edit and its review, and state that is damaged, full or abandoned."""

import os

import pytest

from askllm.pair import consent, ledger, marker, pause, review, turn_end, wording
from askllm.pair.records import h16
from askllm.pair.session import Session, Verdict, close_abandoned
from tests.pair.host import BUG, TITLE, context, own_service


def opened(host, name=None):
    session = Session(host.project, h16(name or host.session))
    session.open()
    return session


async def test_nothing_is_sent_once_the_user_has_changed_their_mind(mock, host):
    host.mark()
    pause.pause_by_hand(host.project)
    assert await host.review() == ""
    assert host.log("skipped")[0]["reason"] == "pairing is paused"
    pause.resume(host.project)
    consent.decide(host.project, allowed=False)
    assert await host.review() == ""
    consent.decide(host.project, allowed=True)
    host.project.marker.unlink()
    assert await host.review() == ""
    assert mock.asked() == []


@pytest.mark.parametrize(
    ("content", "reason", "is_told"),
    [
        (None, "it was deleted", False),
        (" \n\n", "it is empty", False),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x10", "it is not text", False),
        (BUG * 9, "it is too large to read", True),
    ],
)
async def test_a_file_with_nothing_to_send(
    world, mock, host, monkeypatch, content, reason, is_told
):
    monkeypatch.setattr(review, "LARGEST_FILE", 100)
    host.mark()
    session, file = opened(host), world.project / "cart.py"
    if content is not None:
        world.write(file, content)
    session.record_edit(str(file), "Edit", "")
    await review.Review(session, *session.edits()).run(own_service)
    assert [record["reason"] for record in host.log("skipped")] == [reason]
    told = [verdict.message for verdict in session.drain()]
    assert [f"could not review: {reason}" in message for message in told] == [True] * is_told
    assert mock.asked() == []


async def test_a_bug_of_ours_never_reads_as_clean(host, monkeypatch):
    monkeypatch.setattr(wording, "as_stored", lambda *_: 1 / 0)
    host.mark()
    verdict = await host.review()
    assert verdict.startswith("codex-pair ERROR")
    assert "askllm has a bug (ZeroDivisionError" in verdict


async def test_the_cache_forgets_its_oldest_review(mock, host, monkeypatch):
    monkeypatch.setattr(ledger, "_CACHE_ENTRIES", 1)
    host.mark()
    verdicts = [await host.review(content=text) for text in (BUG, "a = 1\n", "a = 1\n", BUG)]
    assert ["[cached]" in verdict for verdict in verdicts] == [False, False, True, False]


def test_a_damaged_record_of_consent_is_no_consent(host):
    host.mark()
    consent.decide(host.project, allowed=False)
    (record,) = host.project.user_folder.glob("*.consent-v1.json")
    record.write_text("{")
    assert "damaged" in consent.objection(host.project)


def test_a_marker_needs_consent_where_git_cannot_say_whose_it_is(world, host, repository):
    host.mark()
    assert consent.objection(host.project) == ""
    world.write(".git/index", "damaged")
    assert "git cannot tell" in consent.objection(host.project)


def test_the_gate_names_reviews_that_outlast_its_wait(world, host):
    host.mark()
    session = opened(host)
    for number in range(7):
        session.record_edit(str(world.project / f"{number}.py"), "Edit", "")
    (objection,) = turn_end.objections(session)
    assert objection.count(".py") == 5
    assert " and 2 more. End your turn again" in objection


def test_findings_that_come_after_the_extra_turn_wait_for_the_next_prompt(host):
    host.mark(blockOn="HIGH")
    opened(host).post(Verdict(TITLE, findings=True))
    assert host.stop(again=True) == {}
    assert TITLE in context(host.fire("UserPromptSubmit"))


def test_the_end_of_a_turn_says_when_it_cannot_catch_up(world, host, repository):
    host.mark()
    opened(host).begin_turn()
    world.write("cart.py", BUG)
    (host.project.folder / "ignore").mkdir()
    assert "could not review changes made by commands" in host.stop()["systemMessage"]


def test_an_edit_ends_a_pause_that_is_over(host):
    host.mark()
    pause.pause_for(host.project, "quota", "spent", until=1.0)
    told = context(host.edit())
    assert "has ended its automatic pause" in told
    assert TITLE in told


def test_files_in_place_of_the_states_folders_give_way(world, host):
    host.mark()
    world.write(host.project.state.parent, "")
    session = opened(host)
    session.close()
    world.write(session.folder, "")
    assert opened(host).is_open()


def test_a_crashed_hosts_conversation_is_forgotten(host, monkeypatch, tmp_path):
    monkeypatch.setenv(marker.REGISTRY_VARIABLE, str(tmp_path))
    host.mark()
    root, crashed, alive = str(host.project.root), opened(host, "crashed"), opened(host, "alive")
    marker.register_root("crashed", root, "a")
    for folder in (crashed.folder, *tmp_path.glob("codex-pair-sessions-*/*")):
        os.utime(folder, (0, 0))
    marker.register_root("alive", root, "a")
    close_abandoned(host.project)
    marker.forget_old_roots(3600)
    assert (crashed.is_open(), marker.roots_of("crashed")) == (False, [])
    assert (alive.is_open(), marker.roots_of("alive")) == (True, [root])
