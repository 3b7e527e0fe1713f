"""A process's Prometheus metrics. Names get the prefix cns_, and every label value is declared up front."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeVar

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.exposition import start_http_server
from prometheus_client.metrics import MetricWrapperBase, disable_created_metrics
from prometheus_client.registry import Collector

from cns_bridge.bus.fs.platform import LINUX
from cns_bridge.errors import SettingsError

LATENCY_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 5.0, 30.0)

Kind = TypeVar("Kind", bound=MetricWrapperBase)


class _Sampled(Collector):
    def __init__(self, helps: Mapping[str, str], sample: Callable[[], Mapping[str, float]]) -> None:
        self._helps, self._sample = helps, sample

    def collect(self) -> Iterable[Metric]:
        return [
            GaugeMetricFamily(f"cns_{name}", self._helps[name], value)
            for name, value in self._sample().items()
        ]


class Metrics:
    """Asking for a name again gives the same metric, so counts outlast a service that is rebuilt."""

    def __init__(self) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = CollectorRegistry()
        self._made: dict[str, MetricWrapperBase] = {}
        self._sampled: dict[frozenset[str], _Sampled] = {}
        if LINUX:  # it reads /proc
            ProcessCollector(namespace="cns", registry=self.registry)

    def counter(self, name: str, description: str) -> Counter:
        return self._make(Counter, name, description)

    def counters(self, name: str, description: str, label: str, values: Iterable[str]) -> dict[str, Counter]:
        family = self._make(Counter, name, description, labelnames=[label])
        return {value: family.labels(value) for value in values}

    def gauge(self, name: str, description: str) -> Gauge:
        return self._make(Gauge, name, description)

    def gauges(self, name: str, description: str, label: str, values: Iterable[str]) -> dict[str, Gauge]:
        family = self._make(Gauge, name, description, labelnames=[label])
        return {value: family.labels(value) for value in values}

    def histogram(self, name: str, description: str, buckets: Sequence[float] = LATENCY_BUCKETS) -> Histogram:
        return self._make(Histogram, name, description, buckets=buckets)

    def histograms(
        self,
        name: str,
        description: str,
        label: str,
        values: Iterable[str],
        buckets: Sequence[float] = LATENCY_BUCKETS,
    ) -> dict[str, Histogram]:
        family = self._make(Histogram, name, description, labelnames=[label], buckets=buckets)
        return {value: family.labels(value) for value in values}

    def forget(self, name: str, value: str) -> None:
        """Ends the series that has this value of its one label."""
        self._made[name].remove(value)

    def sampled(self, descriptions: Mapping[str, str], sample: Callable[[], Mapping[str, float]]) -> None:
        """Gauges that cost nothing until they are scraped. `sample` runs on the server's thread."""
        if earlier := self._sampled.get(frozenset(descriptions)):
            self.registry.unregister(earlier)
        collector = self._sampled[frozenset(descriptions)] = _Sampled(descriptions, sample)
        self.registry.register(collector)

    def serve(self, port: int) -> str:
        """Starts serving on loopback, on a free port if `port` is 0, and returns the URL."""
        try:
            server, _ = start_http_server(port, "127.0.0.1", self.registry)
        except OSError as error:
            raise SettingsError(
                f"cannot serve metrics on port {port}: {error.strerror}; see [metrics.ports]"
            ) from None
        return f"http://127.0.0.1:{server.server_port}/metrics"

    def _make(self, kind: type[Kind], name: str, description: str, **options: object) -> Kind:
        if name not in self._made:
            self._made[name] = kind(f"cns_{name}", description, registry=self.registry, **options)  # type: ignore[arg-type]
        made = self._made[name]
        assert isinstance(made, kind)
        return made
