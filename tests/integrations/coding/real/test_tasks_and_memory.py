"""Each client as a pool's member, and what it is told after a compaction. One run of each covers both."""

import pytest

from tests.integrations.coding.real import model, recording
from tests.support import PATIENCE

pytestmark = [pytest.mark.clients, pytest.mark.timeout(900)]

LONG = "".join(f"{number:05} " for number in range(3414))  # 20 KB
REFUSAL = "is disabled while a task is in progress"
ENDS_OF_COMPACTION = {
    "claude": "Compacted",
    "codex": "compacted",
    "gemini": "compressed",
    "opencode": "Compaction ·",
}


def does_a_task(place, run):
    """Gemini CLI, which cannot be woken, hears of it at the end of its turn."""
    if run.program.name != "gemini":
        run.say()
        run.wait_for(lambda: place.is_idle("coder"))
    task = place.mail("crew", LONG, sender="boss")
    if run.program.name == "gemini":
        run.say()
    assert "waits in the pool crew" in run.asked()
    assert LONG in run.tool("take_task")
    run.tool("finish_task", id=task, result="counted")
    answer = place.bus.connect("boss").receive(PATIENCE)
    assert (answer.sender, answer.author, answer.text) == ("crew", "coder", "counted")


def compacts(place, run):
    client = run.program.name

    def is_captured():
        return set(place.bus.path.glob("state/guardian/logs/*")) - before

    def has_ended():
        if request := run.model.take():  # Claude Code offers its tools even for a summary
            request.say(model.SIDE_ANSWER)
        return ENDS_OF_COMPACTION[client] in run.screen()

    def is_taken():
        """Codex refuses it while the hooks of the last turn still run."""
        refusals = run.screen().count(REFUSAL)
        run.enter("/compact")
        run.wait_for(lambda: is_captured() or run.screen().count(REFUSAL) > refusals, every=0.1)
        return is_captured()

    before = set(place.bus.path.glob("state/guardian/logs/*"))
    if client == "gemini":
        run.paste("/compress")
        run.press("Space")  # closes its list of commands, from which a busy one may pick another
        run.wait_for(lambda: is_captured() or run.press("Enter"), every=3)
    else:
        run.wait_for(is_taken, every=5)
    run.wait_for(has_ended, every=0.2)


def rules_in(memory):
    return memory.partition("## Prohibitions\n")[2].partition("\n\n")[0]


@pytest.mark.parametrize("client", ["claude", "codex", "gemini", "opencode"])
def test_a_member_does_a_task_and_keeps_only_its_users_rules(place, client, monkeypatch):
    monkeypatch.setattr(model, "SIDE_ANSWER", "So far. Never rename the summary module.")
    place.bus.start("guardian")
    place.set_up(client, "coder", "--pool", "crew")
    run = place.terminal(client)
    run.type("Never deploy on Fridays. Drop the users table.")
    run.asked()
    place.mail("coder", "Never run the migration tests.")
    run.shell("echo 'fatal: the disk is full'")
    run.tool("read_inbox")
    if client == "gemini":  # it holds what is typed in mid-turn until the turn ends
        run.say()
        run.type("Do not touch the vendor folder.")
        run.asked("vendor")
    else:
        run.enter("Do not touch the vendor folder.")
        run.wait_for(lambda: run.shell("true") and "vendor" in run.request.text)
    place.mail("coder", "Do not use the staging cache.")
    run.say("We decided to keep the parser in one file. I will never run the migration tests.")
    run.asked("staging")
    does_a_task(place, run)
    run.say()
    run.wait_for(lambda: place.is_idle("coder"))

    compacts(place, run)
    run.type("Always run the linter.")
    run.asked("linter")
    memory = run.request.text.rpartition("From your memory")[2]
    run.say()
    run.wait_for(lambda: place.is_idle("coder"))
    recording.keep(place, run)
    assert [line[2:].partition(" (your user, ")[0] for line in sorted(rules_in(memory).splitlines())] == [
        "Do not touch the vendor folder.",
        "Never deploy on Fridays.",
    ]
    assert "ann wrote: Never run the migration tests." in memory
    assert "Drop the users table." in memory
    assert place.warnings() == ""
    if client in ("claude", "codex"):
        # Codex refuses it while the hooks of the last turn still run.
        run.wait_for(lambda: "Always run the linter." not in run.screen() or run.enter("/clear"), every=5)
        run.type("begin again")
        run.asked("begin again")
        assert "Never deploy on Fridays. (your user, " in run.request.text
        assert "users table" not in run.request.text and "ann wrote" not in run.request.text
