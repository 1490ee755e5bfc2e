"""Prometheus metrics. With PROMETHEUS_MULTIPROC_DIR set, any worker answers for all of them."""

import os
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest, values
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.multiprocess import MultiProcessCollector

from bitao.runtime.service.catalogue import Catalogue
from bitao.runtime.service.served import Served

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_SECONDS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10)
# A leaf's number means something else in another version of a model, so its counts are kept apart.
_VERSION = ("model", "fingerprint")


def share_counts(folder: str) -> None:
    """For the rest of a worker's life, keep its counts where any other worker can add them up."""
    os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
    values.ValueClass = values.get_value_class()  # The library read the variable when it was imported.


class Metrics:
    """No label takes its value from a request, so no caller can make the series grow."""

    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self._registry = CollectorRegistry()
        is_shared = "PROMETHEUS_MULTIPROC_DIR" in os.environ
        if is_shared:
            MultiProcessCollector(self._registry)
        self._registry.register(self)

        def make(kind: Any, name: str, text: str, *labels: str, **more: Any) -> Any:
            """The metric's `labels` method, remembered since it costs more than counting does."""
            metric = kind(
                f"bitao_{name}", text, labels, registry=None if is_shared else self._registry, **more
            )
            return lru_cache(maxsize=4096)(metric.labels)

        self._requests = make(Counter, "requests", "Requests answered.", "route", "model", "status")
        self._seconds = make(
            Histogram, "request_seconds", "Time to answer.", "route", "model", buckets=_SECONDS
        )
        self._leaves = make(Counter, "leaf_rows", "Rows in each leaf, or band of points.", *_VERSION, "leaf")
        self._missing = make(Counter, "missing_values", "Missing values in rows.", *_VERSION, "feature")
        self._unseen = make(Counter, "unseen_levels", "Levels that training never saw.", *_VERSION, "feature")

    def count_request(self, route: str, model: str, status: int, seconds: float) -> None:
        self._requests(route, model, status).inc()
        self._seconds(route, model).observe(seconds)

    def count_rows(
        self,
        served: Served,
        predicted: Mapping[int, int],
        missing: Mapping[int, int],
        unseen: Mapping[int, int],
    ) -> None:
        """Add rows by their prediction's index, and missing values and unseen levels by feature."""
        name, version, features = served.name, served.fingerprint[:12], served.model.schema.names
        for index, rows in predicted.items():
            self._leaves(name, version, served.band_name(index)).inc(rows)
        for index, rows in missing.items():
            self._missing(name, version, features[index]).inc(rows)
        for index, rows in unseen.items():
            self._unseen(name, version, features[index]).inc(rows)

    def exposition(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        """What is in service, and the training shares that its counts can be held against."""

        def gauge(name: str, text: str, *labels: str) -> GaugeMetricFamily:
            return GaugeMetricFamily(f"bitao_{name}", text, labels=labels)

        info = gauge("model_info", "The version in service.", *_VERSION)
        stale = gauge("model_stale", "1 while the model's file cannot be loaded.", "model")
        leaves = gauge("leaf_training_share", "Each leaf's share of the training rows.", *_VERSION, "leaf")
        missing = gauge("missing_training_share", "The share missing in training.", *_VERSION, "feature")
        models = self._catalogue.current()
        for name in sorted(models.keys() | self._catalogue.stale):
            stale.add_metric([name], name in self._catalogue.stale)
        for name, served in models.items():
            version, statistics = [name, served.fingerprint[:12]], served.model.statistics
            total = max(int(statistics.rows[0]), 1)
            info.add_metric(version, 1)
            for band, rows in enumerate(served.model.band_rows.tolist()):
                leaves.add_metric([*version, served.narrator.listing.band_text(band)], rows / total)
            for index, feature in served.features:
                missing.add_metric([*version, feature.name], statistics.columns[index].missing / total)
        yield from (info, stale, leaves, missing)
