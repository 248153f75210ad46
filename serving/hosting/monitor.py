"""Prometheus metrics and the access log. Neither holds an id, a token, or any other text that a caller chose."""

import logging
import logging.handlers
import sys
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import orjson
from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from kith.feed import Arrays
from serving.hosting.calls import Call
from serving.hosting.versions import Servable, Version

SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)


@dataclass(slots=True)
class Exchange:
    """One request, filled in as it is understood."""

    protocol: str
    client: str
    route: str = ""
    model: str = ""
    version: int | None = None
    signature: str = ""
    rows: int = 0
    status: int = 500  # HTTP's, for gRPC too
    started: float = field(default_factory=time.perf_counter)


class Monitor(Collector):
    """`access_log` is a file to append to, or "-" for standard output."""

    def __init__(self, servables: Mapping[str, Servable], access_log: str | Path | None) -> None:
        self._servables, self.registry = servables, CollectorRegistry()
        self._log: logging.Handler | None = None
        if access_log == "-":
            self._log = logging.StreamHandler(sys.stdout)
        elif access_log:
            self._log = logging.handlers.WatchedFileHandler(access_log, encoding="utf-8")  # it follows a rotation

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"kith_{name}", meaning, ("model", "signature", *labels), registry=self.registry)

        self._requests = counter("requests", "Predict requests", "protocol")
        self._errors = counter("errors", "Predict requests that were refused or failed", "protocol", "status")
        self._users = counter("users", "Users asked about")
        self._unknown_users = counter("unknown_users", "Users asked about whom the model does not know")
        self._items = counter("items", "Items asked about or in a history")
        self._unknown_items = counter("unknown_items", "Items asked about or in a history that the model does not know")
        self._lists = counter("lists", "Lists answered")
        self._short_lists = counter("short_lists", "Lists with fewer than k items")
        labels = "model", "signature", "protocol"
        self._seconds = Histogram(
            "kith_request_seconds", "Time to answer", labels, registry=self.registry, buckets=SECONDS
        )
        ProcessCollector(registry=self.registry)
        self.registry.register(self)

    def finished(self, exchange: Exchange) -> None:
        seconds = time.perf_counter() - exchange.started
        labels = exchange.model, exchange.signature, exchange.protocol
        if exchange.route == "predict":
            self._requests.labels(*labels).inc()
            self._seconds.labels(*labels).observe(seconds)
            if exchange.status != 200:
                self._errors.labels(*labels, exchange.status).inc()
        if self._log:
            line = {"time": datetime.now(UTC)} | {name: getattr(exchange, name) for name in Exchange.__slots__[:-1]}
            text = orjson.dumps(line | {"milliseconds": round(1000 * seconds, 2)}).decode()
            self._log.handle(logging.makeLogRecord({"msg": text}))

    def answered(self, model: str, version: Version, call: Call, outputs: Arrays) -> None:
        """Count what the model did not know. A request that names no user counts for none."""

        def count(total: Counter, part: Counter, whole: int, of_them: int) -> None:
            if whole:
                total.labels(model, call.signature.name).inc(whole)
                part.labels(model, call.signature.name).inc(int(of_them))

        if "known_user" in outputs:
            named = sum(bool(each.user) for each in call.requests) or sum(map(bool, call.inputs.get("user", ())))
            count(self._users, self._unknown_users, named, named - outputs["known_user"].sum())
        items = [item for each in call.requests for item in each.history]
        for name in {"item", "items", "history"} & call.inputs.keys():
            items += filter(None, call.inputs[name].flat)
        if version.items is not None:
            count(self._items, self._unknown_items, len(items), sum(item not in version.items for item in items))
        if (k := [each.k for each in call.requests] or call.inputs.get("k")) is not None:
            lengths = np.count_nonzero(outputs["users" if "users" in outputs else "items"], axis=1)
            count(self._lists, self._short_lists, call.rows, (lengths < k).sum())

    def collect(self) -> Iterator[GaugeMetricFamily]:
        """What is read off the served versions at each scrape."""
        number = GaugeMetricFamily("kith_model_version", "The version being served", labels=["model"])
        age = GaugeMetricFamily("kith_data_age_seconds", "Since its latest event, or its training", labels=["model"])
        broken = GaugeMetricFamily("kith_broken_versions", "Newer versions that do not load", labels=["model"])
        queue = GaugeMetricFamily("kith_queue_depth", "Requests waiting for the model", labels=["model", "signature"])
        for name, servable in self._servables.items():
            broken.add_metric([name], len(servable.broken))
            if version := servable.current:
                number.add_metric([name], version.number)
                age.add_metric([name], time.time() - version.data_end)
                for signature, batcher in version.batchers.items():
                    queue.add_metric([name, signature], batcher.depth)
        yield from (number, age, broken, queue)
