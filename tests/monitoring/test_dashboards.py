"""The rules and the dashboards, against a real Prometheus and real traffic."""

import json
import math
import re
import subprocess
import sys
import time
from contextlib import suppress

import pytest

from cns_bridge.cli.running import demo
from cns_bridge.cli.running.demo.stage import Stage
from cns_bridge.runtime import roster
from tests.monitoring.watching import (
    ALERTS,
    DASHBOARDS,
    Monitor,
    alert_names,
    configure_the_optional,
    needs_prometheus,
    queries,
)
from tests.support import PATIENCE, until

pytestmark = pytest.mark.monitoring

# Every query must give a number, and all but these one that is not zero. The tour leaves these at zero, or
# moves them only between two scrapes.
QUIET = re.compile(
    "Alerts firing|Oldest unread|Dead letters|Traffic: [BC]|Refusals|Backlog|Ledger lag|Agents: C|Actions:"
    "|Tension alerts|Waiting for a person|Longest wait|Open questions|Failures|awaiting a reply|Unanswered"
    "|What is due: B|Expiry and schedules|Open jobs"
    "|Links|A2A|Captures: B|Open requests|Tension and energy: A"
)


def promtool(*arguments, input=None):
    done = subprocess.run(
        ["promtool", *arguments], input=input, capture_output=True, text=True, timeout=PATIENCE
    )
    assert done.returncode == 0, done.stdout + done.stderr


def wait_for_a_scrape_of_each(monitor):
    """One that begins after this call, and succeeds. A failed scrape has a timestamp too."""
    query = f"timestamp(up) > {time.time()} and up == 1"
    until(lambda: monitor.by_service(query).keys() == set(roster.every_name()), every=0.2)


def test_the_committed_dashboards_are_what_the_generator_writes(tmp_path):
    pytest.importorskip("grafana_foundation_sdk")
    subprocess.run([sys.executable, DASHBOARDS.with_name("generate.py"), tmp_path], check=True)
    written, committed = (
        {path.name: json.loads(path.read_text()) for path in folder.iterdir()}
        for folder in (tmp_path, DASHBOARDS)
    )
    assert len(written) == 4
    assert written == committed, "run python deploy/grafana/generate.py"


@needs_prometheus
def test_each_alert_fires_when_it_should_and_not_before():
    promtool("check", "rules", ALERTS)
    promtool("test", "rules", ALERTS.with_name("alerts_test.yml"))


@needs_prometheus
def test_every_panel_has_data_after_real_traffic(bus):
    demo.furnish(bus.home)
    settings = bus.home.settings_file
    settings.write_text(
        settings.read_text().replace("\n[tiers.small]\n", "\n[tiers.small]\nmax_calls_per_hr = 99\n")
    )
    configure_the_optional(bus)
    with Monitor(bus, "--no-grafana") as monitor:
        bus.start(*roster.every_name())
        # A service is `up` before it has made its counters, and a rate needs a sample of their zero.
        wait_for_a_scrape_of_each(monitor)
        began = time.time()
        demo.tour(Stage(bus.home, print))
        wait_for_a_scrape_of_each(monitor)

        def values(query):
            # A rate needs a sample on each side of the event. A scrape times out after a second here, so
            # on a busy machine any window shorter than the test can lack one.
            query = query.replace("$__rate_interval", "1h").replace("$__range", "1h")
            found = monitor.api("query_range", query=query, start=began, end=time.time(), step=0.5)["result"]
            return [
                float(value)
                for series in found
                for _, value in series["values"]
                if math.isfinite(float(value))
            ]

        def lacking():
            data = {name: values(query) for name, query in queries().items()}
            return [name for name, found in data.items() if not (found if QUIET.search(name) else any(found))]

        with suppress(AssertionError):  # some gauges follow the traffic by a few seconds
            until(lambda: not lacking(), every=1)
        assert lacking() == []

        (group,) = monitor.api("rules")["groups"]
        assert {rule["name"]: rule["health"] for rule in group["rules"]} == dict.fromkeys(alert_names(), "ok")
        for service in roster.every_name():
            promtool("check", "metrics", input=bus.metrics(service))
