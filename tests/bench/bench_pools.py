"""A pool of three MCP servers, one killed in mid-task, answers every task once."""

from collections import Counter

from tests.bench.harness import scratch_bus
from tests.bus.pools.crew import TASKS, work_with_one_killed


def run(report, options):
    with scratch_bus() as bus:
        answers = Counter(answer.text for answer in work_with_one_killed(bus.start("transport")))
        once = sum(answers[task] == 1 for task in TASKS)
        report.target(f"of {len(TASKS)} tasks, answered exactly once", once, at_least=len(TASKS), unit="")
