"""The promises, under every fault at every change on disk. sweep.py does the work."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.crash import erasing_scenarios, time_scenarios, topic_scenarios, upkeep_scenarios
from tests.crash.mutants import MUTANTS
from tests.crash.sweep import SCENARIOS
from tests.support import ROOT

pytestmark = pytest.mark.crash

# Tried at every fourth point, unless CRASH_ALL is set.
LONG = {"expire-many", "hold", "confirm", "cross", "timer", "deed", "link"}
LONG |= {"pool-join", "pool-answer", "pool-member-dies", "pool-leave", "job-steps"}
SHORT = {"answer-job"}
LONG |= {*topic_scenarios.SCENARIOS, *time_scenarios.SCENARIOS}
LONG |= {*upkeep_scenarios.SCENARIOS, *erasing_scenarios.SCENARIOS}


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    if sys.platform != "linux" or not shutil.which("cc"):
        pytest.skip("needs Linux and a C compiler")
    built = tmp_path_factory.mktemp("faults") / "faults.so"
    source = Path(__file__).with_name("faults.c")
    subprocess.run(["cc", "-shared", "-fPIC", "-U_FORTIFY_SOURCE", "-o", built, source, "-ldl"], check=True)
    return built


@pytest.fixture
def sweep(library, tmp_path):
    def sweep(*arguments, stride=1, module="sweep"):
        # Flushes are modelled, so real ones would only cost time.
        with tempfile.TemporaryDirectory(
            dir="/dev/shm" if os.access("/dev/shm", os.W_OK) else tmp_path
        ) as folder:
            done = subprocess.run(
                [sys.executable, "-m", f"tests.crash.{module}", folder, *arguments],
                cwd=ROOT,
                env={
                    **os.environ,
                    "LD_PRELOAD": str(library),
                    "OPENBLAS_NUM_THREADS": "1",
                    "CRASH_STRIDE": str(stride),
                },
                capture_output=True,
                text=True,
                timeout=850,
            )
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    return sweep


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_the_promises_hold_at_every_point(sweep, scenario):
    result = sweep(scenario, stride=1 if scenario not in LONG or os.environ.get("CRASH_ALL") else 4)
    assert not result["failures"], "\n".join(result["failures"])
    assert result["trials"].keys() >= set(SCENARIOS[scenario].faults) - {"torn write"}
    assert sum(result["trials"].values()) > (2 if scenario in SHORT else 5 if scenario in LONG else 20)


@pytest.mark.parametrize("work", ["backup", "restore"])
def test_a_kill_leaves_nothing_that_passes_for_a_whole_backup_or_home(sweep, work):
    assert sweep(work, module="backups") > 5


@pytest.mark.parametrize("mutant", MUTANTS)
def test_a_missing_flush_or_step_of_recovery_is_noticed(sweep, mutant):
    (failure,) = sweep(MUTANTS[mutant].scenario, mutant)["failures"]
    assert failure.startswith(MUTANTS[mutant].fault)
    assert "AssertionError" in failure, failure
