"""Jobs in the metrics and in `cns top`."""

import threading

from cns_bridge import current_job
from tests.support import PATIENCE, until


def test_the_metrics_and_top_show_each_state(own_crew):
    bus, go = own_crew.bus.start("transport"), threading.Event()
    asker, planner, absent = (own_crew.agent(stem) for stem in ("asker", "planner", "absent"))
    bus.record("human")

    def plan(packet):
        current_job().step("count", len, packet.text)
        if packet.text == "approve":
            planner.ask("human", "may I?", step="approval")
        if packet.text == "work":
            current_job().progress("half [bold]way\x1b[2J")
            go.wait(PATIENCE)
        return str(1 / len(packet.text))

    name = own_crew.serve(planner, plan, workers=4)
    assert "JOBS" not in bus.cns("top", "--once").stdout
    jobs = [asker.start(absent.agent_id) for _ in range(2)]
    jobs += [asker.start(name, text) for text in ("", "done", "approve", "work")]
    jobs[0].cancel()
    states = ["cancelled", "waiting", "failed", "done", "needs_input", "working"]
    until(lambda: [job.state for job in jobs] == states and jobs[-1].status()["progress"])

    gauges = [f"cns_jobs_{state}" for state in ("waiting", "working", "needs_input")]
    until(lambda: [bus.metric("transport", gauge) for gauge in gauges] == [1, 1, 1])
    for state in ("done", "failed", "cancelled"):
        assert bus.metric("transport", f'cns_jobs_ended_total{{state="{state}"}}') == 1
    assert bus.metric("transport", 'cns_job_steps_total{state="done"}') == 4
    assert bus.metric("transport", "cns_oldest_job_seconds") > 0

    routed = bus.metric("transport", "cns_packets_routed_total")

    def screen_with_a_list():
        """Top leaves out what the transport is slow to give."""
        screen = bus.cns("top", "--once", env={"COLUMNS": "120"}).stdout
        return jobs[5].id[:8] in screen.partition("JOBS")[2] and screen

    newest = until(lambda: (bus.json("top", "--once")["jobs"] or {}).get("newest"))
    assert [job["id"] for job in newest] == [jobs[place].id for place in (5, 4, 1)]
    screen = until(screen_with_a_list)
    assert "JOBS  1 waiting, 1 working, 1 needs_input" in screen and "\x1b" not in screen
    assert any(jobs[5].id[:8] in line and "half [bold]way" in line for line in screen.splitlines())
    assert bus.metric("transport", "cns_packets_routed_total") == routed
    go.set()
