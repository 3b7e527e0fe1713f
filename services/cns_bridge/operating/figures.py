"""Figures from the services' metrics pages and files. Reading them adds no traffic."""

from contextlib import closing, suppress
from http.client import HTTPException
from typing import Any
from urllib.request import ProxyHandler, build_opener

from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.samples import Sample

from cns_bridge.bus.home import Home
from cns_bridge.bus.topics.requests import overview
from cns_bridge.bus.topics.rules import Rules
from cns_bridge.bus.topics.store import TopicStore
from cns_bridge.runtime import roster
from cns_bridge.runtime.settings import Settings

BUDGET_SECONDS = 0.05


def samples(service: roster.ServiceState, *names: str) -> list[Sample]:
    if service.state == "running" and service.metrics_url:
        with (
            suppress(OSError, HTTPException),
            build_opener(ProxyHandler({})).open(service.metrics_url, timeout=1) as page,
        ):
            families = text_string_to_metric_families(page.read().decode())
            return [sample for family in families for sample in family.samples if sample.name in names]
    return []


def latency(buckets: list[Sample]) -> dict[str, Any] | None:
    """Of a histogram. `p99_within` is the bound of a bucket, in seconds; None is beyond them all."""
    counts = {float(sample.labels["le"]): int(sample.value) for sample in buckets}
    if not counts:
        return None
    total = counts.pop(float("inf"))
    p99 = min((bound for bound, count in counts.items() if count >= 0.99 * total), default=None)
    return {"count": total, "p99_within": p99, "over_budget": total - counts[BUDGET_SECONDS]}


def known_topics(home: Home, settings: Settings) -> list[dict[str, Any]]:
    with closing(TopicStore.snapshot(home)) as store:
        rules = Rules(settings, home.registry.reservations())
        return list(overview(store, rules, home.clock.now())["topics"])
