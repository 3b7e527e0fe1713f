import os
import signal

import pytest
from hypothesis import HealthCheck, settings

from tests.support import Bus, wants_every_test

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # before any test imports onnxruntime
os.environ["OPENBLAS_NUM_THREADS"] = "1"  # its idle threads double the CPU time of importing numpy
# For the whole session, since a shared bus is made before any test's own fixtures.
for name in ("CNS_AGENT", "CNS_INBOX", "CNS_OUTBOX", "CNS_HOST"):
    os.environ.pop(name, None)

# A shell starts a background job with SIGINT ignored, and every child would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=200,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def away_from_the_real_home(tmp_path, monkeypatch):
    monkeypatch.setenv("CNS_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("CNS_EMBEDDER", "hashed")


@pytest.fixture
def bus(tmp_path, away_from_the_real_home):
    """A home with nothing running."""
    with Bus(tmp_path / "home") as bus:
        yield bus


@pytest.fixture
def routing(bus):
    """A home whose transport runs."""
    return bus.start("transport")


@pytest.fixture(scope="session")
def bus_of_the_session(tmp_path_factory):
    with Bus(tmp_path_factory.mktemp("shared") / "home") as bus:
        yield bus.start("transport")


@pytest.fixture
def shared_bus(bus_of_the_session):
    """A running transport that outlives the test. `having` adds other services, once.

    For tests that only read, or that keep to agents made by `newcomer`. They may stop nothing, change no
    setting, and count on no total.
    """
    yield bus_of_the_session
    bus_of_the_session.disconnect()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """Under CNS_TEST_ALL, an environment that was set up for its tests may not pass by skipping them."""
    report = yield
    chosen_by_marker = item.get_closest_marker(item.config.option.markexpr)
    if report.skipped and chosen_by_marker and wants_every_test() and not hasattr(report, "wasxfail"):
        report.outcome, report.longrepr = "failed", f"CNS_TEST_ALL is set. {report.longrepr[2]}"
    return report
