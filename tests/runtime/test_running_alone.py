"""What every service gets from the runner: one copy, metrics and a clean end."""

import socket
import time

import pytest

from cns_bridge.runtime import roster
from cns_bridge.runtime.metrics import Metrics


@pytest.mark.parametrize("name", roster.SERVICE_CLASSES)
def test_each_service_serves_metrics_on_loopback_and_ends_cleanly(bus, name):
    began = time.time()
    bus.start(name)
    assert roster.state_of(bus.home, name).metrics_url.startswith("http://127.0.0.1:")
    assert all(line.startswith(("cns_", "#")) for line in bus.metrics(name).splitlines())
    assert began <= bus.metric(name, "cns_last_progress_timestamp_seconds") <= time.time()
    assert bus.metric(name, "cns_service_faults_total") == 0
    bus.stop(name)
    assert roster.state_of(bus.home, name) == roster.ServiceState(name)
    assert (bus.home.logs / f"{name}.log").read_text().endswith("stopped\n")


def test_a_second_copy_is_refused_but_a_killed_one_is_no_obstacle(bus):
    first = bus.start("poller").running["poller"].pid
    assert f"(pid {first})" in bus.cns("run", "poller", code=1).stderr
    bus.kill("poller")
    assert roster.state_of(bus.home, "poller").state == "stopped"
    assert roster.state_of(bus.start("poller").home, "poller").pid != first


def test_a_chosen_port_is_named_while_in_use_and_used_once_free(bus):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        bus.configure(f"[metrics.ports]\npoller = {port}")
        assert f"cannot serve metrics on port {port}" in bus.cns("run", "poller", code=1).stderr
    assert roster.state_of(bus.start("poller").home, "poller").metrics_url.endswith(f":{port}/metrics")


def test_counts_outlast_a_rebuilt_service_and_start_at_zero():
    metrics = Metrics()
    for depth in (1, 2):
        metrics.counters("runs_total", "Runs.", "outcome", ("done", "failed"))["done"].inc()
        metrics.sampled({"depth": "Depth."}, lambda depth=depth: {"depth": depth})
    sample = metrics.registry.get_sample_value
    assert sample("cns_runs_total", {"outcome": "done"}) == 2
    assert sample("cns_runs_total", {"outcome": "failed"}) == 0
    assert sample("cns_depth") == 2
