from tests.soak import jobs
from tests.support import until

COUNT = 24


def test_each_job_is_answered_once_and_no_recorded_step_runs_again(bus):
    def pause(begun):
        """By the work done and not by the clock, so that a busy machine gets as many kills."""
        enough = min(begun() + 30, COUNT * len(jobs.STEPS))
        until(lambda: begun() >= enough)

    tally = jobs.run(bus, COUNT, pause)
    assert (tally["answered once"], tally["ran again"]) == (COUNT, 0)
    assert tally["kills"] >= 8 and tally["cut short"]
