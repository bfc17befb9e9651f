"""The metrics at `/metrics`. Labels take their values from fixed sets, never from a client."""

from functools import cache

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

_SECONDS_BUCKETS = (0.0001, 0.001, 0.01, 0.1, 1, 10, 100)


class Metrics:
    """One server's Prometheus metrics, in a registry of their own."""

    def __init__(self) -> None:
        registry = self.registry = CollectorRegistry()
        ProcessCollector(registry=registry)

        def gauge(name: str, meaning: str) -> Gauge:
            return Gauge(f"htpsim_{name}", meaning, registry=registry)

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"htpsim_{name}", meaning, labels, registry=registry)

        calls = Histogram(
            "htpsim_call_seconds",
            "Real time that devices took to answer calls.",
            ["call", "outcome"],
            buckets=_SECONDS_BUCKETS,
            registry=registry,
        )
        self.calls = cache(calls.labels)  # Looking up a series costs as much as updating it.
        self.findings = counter("findings", "Findings raised, with their repeats.", "rule")
        self.refusals = counter("refusals", "Requests refused, on either transport.", "status")
        self.devices = gauge("devices", "Devices, not counting the default one.")
        self.expired_devices = counter("expired_devices", "Devices deleted for being idle.")
        self.connections = gauge("socket_connections", "Connections to the Unix socket.")
        self.http_connections = gauge("http_connections", "Open HTTP connections.")
        self.page_bytes = gauge("page_bytes", "Sizes of the buffers that have pages.")
        self.model_bytes = gauge("model_bytes", "Sizes of uploaded models and of graphs' weights.")
        self.workers = gauge("workers", "Processes that run graphs.")
        self.lost_workers = counter("lost_workers", "Workers that crashed or timed out.", "cause")
