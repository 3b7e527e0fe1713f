"""cns jobs, cns cancel and cns ask --follow, and what cns trace shows of a job."""

import shlex
import signal
import subprocess

from cns_bridge import current_job
from tests.support import CNS, PATIENCE, until


def writer(packet):
    current_job().progress("thinking")
    yield from ("one ", "two")


def test_follow_prints_each_piece_once(crew):
    worker, asker = crew.worker(writer), crew.agent("asker").agent_id
    done = crew.bus.cns("ask", worker, "x", "--follow", "--as", asker, "--timeout", PATIENCE)
    assert (done.stdout, done.stderr) == ("one two\n", "thinking\n")
    *updates, reply = crew.bus.lines("ask", worker, "x", "--follow", "--as", asker, "--timeout", PATIENCE)
    assert [one["kind"] for one in updates] == ["progress", "piece", "piece"]
    assert reply["body"]["message"] == "one two"


def test_ctrl_c_offers_the_command_that_cancels(crew):
    bus, planner, asker = crew.bus, crew.agent("planner"), crew.agent("asker")

    def plan(packet):
        current_job().progress("half way")
        return planner.ask("human", "go on?", step="approval").text

    command = CNS, "ask", crew.serve(planner, plan), "a trip", "--as", asker.agent_id, "--timeout", PATIENCE
    asking = bus.spawn(*command, stderr=subprocess.PIPE, text=True)
    until(lambda: [one for one in asker.jobs() if one["state"] == "needs_input"])
    asking.send_signal(signal.SIGINT)
    offer = asking.communicate(timeout=PATIENCE)[1].partition("run: ")[2].splitlines()[0]
    (job,) = bus.lines("jobs", "--as", asker.agent_id)
    assert (job["from"], job["to"], job["progress"]) == (asker.agent_id, planner.agent_id, "half way")
    assert "half way" in bus.cns("jobs").stdout
    assert "approval  human" in bus.cns("jobs", job["id"][:12]).stdout
    assert "another agent's" in bus.cns("cancel", job["id"], "--as", planner.agent_id, code=1).stderr
    assert "cancelled" in bus.cns(*shlex.split(offer)[1:]).stdout
    assert [one["state"] for one in bus.json("jobs", job["id"])["steps"]] == ["cancelled"]


def test_a_cancel_waits_for_the_bus(bus):
    sent = bus.connect("asker").tell(bus.connect("worker").agent_id)
    assert "waits" in bus.cns("cancel", sent.id, "--as", "asker").stderr
    bus.start("transport")
    assert bus.json("jobs", sent.id, "--as", "asker")["state"] == "cancelled"
    assert bus.connect("worker").receive() is None
    assert "there is no job" in bus.cns("cancel", "nothing", code=1).stderr


def test_a_trace_shows_whatever_a_handler_or_a_command_sent(own_crew):
    bus = own_crew.bus.start("transport")
    (worker, _), planner, bystander = (
        own_crew.counting(),
        own_crew.agent("planner"),
        own_crew.agent("bystander"),
    )
    bus.spawn(CNS, "serve", "script", "--", CNS, "send", bystander.agent_id, "from the script")
    until(lambda: bus.home.registry.has("script"))

    def plan(packet):
        planner.tell(bystander.agent_id, "by the way")
        planner.ask("script", timeout=PATIENCE)
        current_job().step("count", len, "abc")
        return planner.ask(worker, "draft it", step="draft").text + "!"

    job = own_crew.agent("asker").start(own_crew.serve(planner, plan), "a trip")
    job.result(PATIENCE)
    tree = bus.cns("trace", job.id).stdout
    for text in ("by the way", "from the script", "step count", "draft it", "DRAFT IT!"):
        assert text in tree
    assert "not delivered" not in tree


def test_a_trace_tells_progress_and_pieces_from_the_answer(own_crew):
    bus = own_crew.bus.start("transport")
    job = own_crew.agent("asker").start(own_crew.worker(writer), "write")
    job.result(PATIENCE)
    lines = bus.cns("trace", job.id).stdout.splitlines()
    (answer,) = [line for line in lines if "answered" in line]
    reports = "\n".join(line for line in lines if "reported" in line)
    assert "one two" in answer
    assert "thinking" in reports and "one" in reports and "updates" not in reports


def test_an_ask_under_an_id_is_answered_once_and_carries_its_files(crew, tmp_path):
    sizes = []
    worker = crew.worker(lambda packet: sizes.append(len(packet.attachments[0].content)) or str(sizes))
    (path := tmp_path / "a.txt").write_text("abc")
    command = "ask", worker, "x", "--id", "one", "--attach", path, "--as", crew.agent("asker").agent_id
    assert [crew.bus.cns(*command, *more).stdout for more in ([], [], ["--follow"])] == ["[3]\n"] * 3
