"""What the services offer a Prometheus. None is needed here."""

import json
import re
import shutil
from urllib.parse import urlsplit

from prometheus_client.parser import text_string_to_metric_families

from cns_bridge.runtime import roster
from tests.monitoring.watching import ALERTS, alert_names, configure_the_optional, queries
from tests.support import ROOT, until

SERVICES = set(roster.every_name())
SECTIONS = {
    "Every service": SERVICES,
    "Every service but transport and the optional ones": set(roster.SERVICE_CLASSES) - {"transport"},
}


def target(bus, name):
    (group,) = json.loads((bus.home.state / "metrics" / f"{name}.json").read_text())
    return group


def address(bus, name):
    return urlsplit(roster.state_of(bus.home, name).metrics_url).netloc


def documented():
    """(service, metric, type, its labels with their values) for each row of the reference."""
    for section in (ROOT / "docs" / "reference" / "metrics.md").read_text().split("\n## ")[1:]:
        heading = section.partition("\n")[0]
        for name, kind, labels in re.findall(r"^\| `(cns_\w+)` \| (\w+) \|(.*?)\|", section, re.MULTILINE):
            label, *values = re.findall(r"`(\w+)`", labels) or [None]
            for service in SECTIONS.get(heading, [heading]):
                yield service, name, kind, frozenset((label, value) for value in values)


def exported(bus, service):
    for family in text_string_to_metric_families(bus.metrics(service)):
        labels = {
            pair
            for sample in family.samples
            for pair in sample.labels.items()
            if pair[0] not in ("le", "peer")
        }
        yield service, family.name + "_total" * (family.type == "counter"), family.type, frozenset(labels)


def test_a_target_outlives_its_service_and_keeps_its_labels(bus):
    bus.start("transport")
    first = target(bus, "transport")
    assert first["targets"] == [address(bus, "transport")]
    assert first["labels"]["service"] == first["labels"]["instance"] == "transport"
    bus.kill("transport")
    assert target(bus, "transport") == first

    bus.start("transport")
    second = {"targets": [address(bus, "transport")], "labels": first["labels"]}
    bus.stop("transport")
    assert target(bus, "transport") == second


def test_a_service_that_cannot_publish_runs_and_publishes_later(bus):
    obstacle = bus.home.state / "metrics"
    obstacle.touch()
    bus.start("transport")
    obstacle.unlink()
    until((obstacle / "transport.json").exists)
    assert target(bus, "transport")["targets"] == [address(bus, "transport")]


def test_the_reference_lists_exactly_what_the_services_export(bus):
    configure_the_optional(bus)
    bus.start(*SERVICES)
    assert set(documented()) == {row for service in SERVICES for row in exported(bus, service)}
    assert bus.metric("poller", "cns_disk_size_bytes") == shutil.disk_usage(bus.path).total
    assert 0 < bus.metric("poller", "cns_disk_free_bytes") <= bus.metric("poller", "cns_disk_size_bytes")


def test_alerts_and_panels_use_only_metrics_that_exist():
    used = re.findall(r"\bcns_\w+", " ".join([ALERTS.read_text(), *queries().values()]))
    assert {name.removesuffix("_bucket") for name in used} <= {row[1] for row in documented()}


def test_every_alert_has_a_runbook_entry_and_a_case_in_which_it_fires():
    runbook = (ROOT / "docs" / "guides" / "operations" / "runbook.md").read_text()
    assert set(re.findall(r"^## (Cns\w+)$", runbook, re.MULTILINE)) == alert_names()
    for text in (ALERTS.read_text(), ALERTS.with_name("alerts_test.yml").read_text()):
        assert set(re.findall(r"runbook: docs/guides/operations/runbook.md#(\w+)", text)) == set(
            map(str.lower, alert_names())
        )
