"""An open job holds back the pruning of mail, which the user is told of, but not the budget for readings."""

import shlex

import pytest

from cns_bridge import current_job
from cns_bridge.bus.journal import Follower
from tests.support import PATIENCE, until


def findings(bus, *options):
    return [one for one in bus.json("doctor", *options, code=None)["checks"] if one["name"] == "jobs"]


@pytest.mark.parametrize(("settings", "status"), [("", "ok"), ("retention_days = 0.000001", "warning")])
def test_doctor_names_the_oldest_with_a_command_that_ends_it(own_crew, settings, status):
    bus = own_crew.bus.start("transport")
    bus.configure(f"[ledger]\n{settings}")
    asker, absent = own_crew.agent("asker"), own_crew.agent("absent").agent_id
    oldest, newer = asker.start(absent, packet_id="it's old"), asker.start(absent)
    assert newer.state == "waiting"
    (finding,) = findings(bus)
    assert finding["status"] == status and findings(bus, "--as", absent) == []
    bus.cns(*shlex.split(finding["detail"].partition("run: cns")[2]))
    assert (oldest.state, newer.cancel(), findings(bus)) == ("cancelled", True, [])


@pytest.mark.parametrize("is_index_lost", [False, True])
def test_readings_are_dropped_around_an_open_job_which_then_goes_on(own_crew, is_index_lost):
    bus = own_crew.bus
    bus.configure("[ledger]\nmax_readings_bytes = 1")
    bus.start("transport", "ledger")
    (worker, asked), planner, asker = own_crew.counting(), own_crew.agent("planner"), own_crew.agent("asker")

    def flood(name):
        for number in range(100):
            planner.publish("depth", f"{name} {number} " + "x" * 4000)

    def plan(packet):
        current_job().step("early", flood, "early")
        current_job().progress("half way")
        first = planner.ask(worker, "a", step="one").text
        current_job().step("late", flood, "late")
        return first + planner.ask(asker.agent_id, step="two").text

    def readings_left():
        """Each segment keeps the first that the job led to."""
        return sum("reading" in record for batch in Follower(bus.home).read() for record in batch.records)

    def push_them_out():
        """The segment that is being written is not thinned."""
        asker.ask("transport", "x" * 70_000, timeout=PATIENCE)
        return readings_left() < 50

    job = asker.start(own_crew.serve(planner, plan))
    question = until(job.question)
    planner.close()
    until(push_them_out, every=0.5)
    bus.kill("transport")
    if is_index_lost:
        (bus.home.state / "transport/jobs.sqlite").unlink()
    bus.start("transport")
    asker.reply(question, "b")
    own_crew.serve(planner, plan)
    assert (job.result(PATIENCE).text, asked) == ("Ab", ["a"])
    assert next(job.updates(PATIENCE)).text == "half way" and readings_left() < 50
