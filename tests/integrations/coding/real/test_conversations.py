"""Each client after `cns setup`. Starting one is what costs, so each run goes through many behaviours."""

import pytest

from cns_bridge.integrations.coding.clients.base import NOTICE_HEADING
from tests.support import CNS

pytestmark = [pytest.mark.clients, pytest.mark.timeout(900)]


@pytest.fixture
def place(place):
    place.bus.start("guardian")
    yield place
    assert place.warnings() == ""


def starts_with_its_name_mail_and_memory(place, client, *, by_itself):
    place.set_up(client, "coder", "--does", "writes the parser")
    place.bus.connect("coder").remember("The dock is berth 7.", pin=True)
    place.bus.disconnect()
    if by_itself:
        run = place.terminal(client).ready()
        run.wait_for(lambda: place.is_idle("coder"))
        asked = place.mail("coder", "is the build green?")
    else:
        asked = place.mail("coder", "is the build green?")
        run = place.terminal(client)
        run.type("begin work")
    assert "is the build green?" in run.asked()
    for fact in (f"{NOTICE_HEADING}coder: 1,", "You are the agent 'coder'", "writes the parser", "berth 7"):
        assert fact in run.request.text
    assert "is the build green?" in run.tool("read_inbox")
    run.tool("reply", id=asked, message="it is green")
    answer = place.bus.connect("ann").receive(60)
    assert (answer.sender, answer.text) == ("coder", "it is green")
    return run


def hears_once_between_tools(place, run):
    place.mail("coder", "after a tool")
    assert "after a tool" in run.shell("true")
    place.mail("coder", "after a failure")
    run.request.call(*run.program.failing_tool())
    assert "after a failure" in run.asked()
    assert "missing" in run.request.news or "code 3" in run.request.news
    assert NOTICE_HEADING not in run.tool("describe", does="mends the lexer")
    assert run.request.text.count("after a failure") == 1
    row = place.agent("coder")
    assert (row["activity"], row["does"], row["folder"]) == ("busy", "mends the lexer", str(place.project))


def keeps_its_notice_from_a_subagent(place, run, *, in_background):
    run.subagent("look around")
    if in_background:
        subagent, _ = run.request, run.asked()
        parent, run.request = run.request, subagent
    place.mail("coder", "for the parent")
    assert "for the parent" not in run.shell("true")
    if in_background:  # it is left thinking, and its end would start a turn
        run.request = parent
        assert "for the parent" in run.shell("true")
        return
    if run.program.name == "gemini":
        run.request.call("complete_task", {"result": {"response": "nothing there"}})
    else:
        run.say()
    assert "for the parent" in run.asked()


def hears_at_the_end_of_a_turn(place, run):
    place.mail("coder", "one more thing")
    run.say()
    assert "one more thing" in run.asked()
    ends_its_turn(place, run)


def ends_its_turn(place, run):
    run.say()
    run.wait_for(lambda: place.is_idle("coder"))


def is_woken(place, run, text):
    place.mail("coder", text)
    assert text in run.asked()
    ends_its_turn(place, run)


def is_woken_after_esc(place, run):
    run.type("a long job")
    run.asked("a long job")
    run.interrupt()
    run.wait_for(lambda: place.is_idle("coder"))
    is_woken(place, run, "wake after Esc")


def is_woken_after_an_api_error(place, run):
    run.type("a doomed job")
    run.asked("a doomed job")
    run.model.refusing = True
    run.request.refuse()
    run.shows("scripted refusal")
    run.wait_for(lambda: place.is_idle("coder"))
    run.model.refusing = False
    is_woken(place, run, "wake after an error")


def is_left_alone_past_the_limit(place, run):
    place.bus.configure("[coding]\nwakes_per_hour = 1")
    place.mail("coder", "one too many")
    if run.program.name == "gemini":
        run.type("a short job")
        assert "one too many" in run.asked()
        place.mail("coder", "two too many")
        run.say()
    told = place.bus.connect("human").receive(60)
    assert "Mail for coder is being held back" in told.text
    run.wait_for(lambda: place.is_idle("coder"))
    run.type("what is new")
    assert "too many" in run.asked() and "what is new" in run.request.news


def leaves_a_second_instance_its_own_name(place, run):
    """The second is headless, so this also shows that such a run gets its mail and exits."""
    client = run.program.name
    place.mail("coder", "for the first")
    second = place.headless(client, "begin work")
    second.asked()
    assert "You are the agent 'coder-2'" in second.request.text and "for the first" not in second.request.text
    place.mail("coder-2", "for the second")
    assert f"{NOTICE_HEADING}coder-2" in second.tool("list_agents")
    for shown in ('"you": "coder-2"', "mends the lexer", '"activity": "busy"'):
        assert shown in second.request.news.replace('\\"', '"')
    assert "for the second" in second.tool("read_inbox") and "for the first" not in second.request.news
    session = place.instance("coder-2").session
    second.say()
    assert second.exit_code() == 0

    run.kill()  # so that `coder` is free, and would be the first choice
    resumed = place.headless(client, "carry on", run.program.resume, session)
    resumed.asked()
    assert '"you": "coder-2"' in resumed.tool("list_agents").replace('\\"', '"')
    assert "coder has been offline since" in resumed.tool("send", to="coder", message="still there?")
    resumed.say()
    assert resumed.exit_code() == 0


def test_claude(place):
    run = starts_with_its_name_mail_and_memory(place, "claude", by_itself=True)
    hears_once_between_tools(place, run)
    hears_at_the_end_of_a_turn(place, run)
    is_woken(place, run, "wake up")
    is_woken_after_esc(place, run)
    is_woken_after_an_api_error(place, run)

    session = place.instance("coder").session
    run.enter("/clear")  # which asks the guardian again, with a waiter running
    run.wait_for(lambda: place.instance("coder").session != session)
    is_woken(place, run, "wake after clearing")
    assert '"from": "guardian"' not in run.request.text

    is_left_alone_past_the_limit(place, run)
    run.tool("describe", does="mends the lexer")
    keeps_its_notice_from_a_subagent(place, run, in_background=True)
    leaves_a_second_instance_its_own_name(place, run)


def test_codex(place):
    run = starts_with_its_name_mail_and_memory(place, "codex", by_itself=False)
    can_write_only_its_own_mailbox(place, run)
    hears_once_between_tools(place, run)
    hears_at_the_end_of_a_turn(place, run)
    is_woken(place, run, "wake up")
    is_woken_after_an_api_error(place, run)
    is_left_alone_past_the_limit(place, run)
    keeps_its_notice_from_a_subagent(place, run, in_background=True)
    leaves_a_second_instance_its_own_name(place, run)


def can_write_only_its_own_mailbox(place, run):
    home, asked = place.bus.path, place.mail("coder", "by the shell")
    cns = f"{CNS} --home {home} --as coder"
    printed = run.shell(f"{cns} recv && {cns} reply {asked} answered && {cns} send ann sent && echo all-$?")
    assert "all-0" in printed
    ann = place.bus.connect("ann")
    assert {ann.receive(60).text, ann.receive(60).text} == {"answered", "sent"}
    others = "keys", "registry", "bus/agents", "bus/agents/ann/inbox", "bus/agents/human/outbox", "state"
    files = [
        "cns.toml",
        "new",
        "state/taken/human.jsonl",
        "state/hooks/new",
        *(f"{one}/new" for one in others),
    ]
    files.append(str(place.project / ".codex/hooks.json"))
    printed = run.shell(f"cd {home} && touch {' '.join(files)}")
    assert printed.count("Read-only file system") == len(files)


def test_gemini(place):
    run = starts_with_its_name_mail_and_memory(place, "gemini", by_itself=False)
    hears_once_between_tools(place, run)
    keeps_its_notice_from_a_subagent(place, run, in_background=False)
    hears_at_the_end_of_a_turn(place, run)
    is_left_alone_past_the_limit(place, run)
    leaves_a_second_instance_its_own_name(place, run)


def test_opencode(place):
    run = starts_with_its_name_mail_and_memory(place, "opencode", by_itself=True)
    hears_once_between_tools(place, run)
    keeps_its_notice_from_a_subagent(place, run, in_background=False)
    hears_at_the_end_of_a_turn(place, run)
    is_woken(place, run, "wake up")
    is_woken_after_esc(place, run)
    is_woken_after_an_api_error(place, run)
    is_left_alone_past_the_limit(place, run)
    leaves_a_second_instance_its_own_name(place, run)
