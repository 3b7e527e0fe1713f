"""How soon mail reaches the model of the real Claude Code, against a typed prompt."""

import json
import subprocess
import sys
from statistics import median

from tests.integrations.coding.real.isolation import install, offline


def run(report, options):
    install()
    taken = json.loads(
        subprocess.check_output(offline(sys.executable, "-m", "tests.integrations.coding.real.wake_latency"))
    )
    typed, mail = median(taken["typed"]), median(taken["mail"])
    report.figure("from Enter to the model's request", typed * 1e3, "ms")
    report.figure("from sending mail to the model's request", mail * 1e3, "ms")
    report.target("the difference", mail - typed, at_most=1, unit="s")
