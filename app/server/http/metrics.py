"""What /metrics reports."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

REGISTRY = CollectorRegistry()
ProcessCollector(registry=REGISTRY)

REQUESTS = Counter("phistar_requests", "Requests answered.", ["route", "status"], registry=REGISTRY)
REQUEST_SECONDS = Histogram(
    "phistar_request_seconds",
    "Time to answer a request.",
    ["route"],
    buckets=(0.002, 0.005, 0.02, 0.1, 0.5, 2, 10, 60, 600),
    registry=REGISTRY,
)
REQUESTS_IN_HAND = Gauge(
    "phistar_requests_in_hand", "Requests that have or await a worker.", registry=REGISTRY
)
JOBS = Gauge("phistar_jobs", "Jobs in the store.", ["state"], registry=REGISTRY)
