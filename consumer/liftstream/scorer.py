"""Scores in the caller's process, from the models that the workers publish."""

import os
import threading
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, Self

import numpy as np

from liftstream.blocks import PublishedModel
from liftstream.columns import Floats, hashes
from liftstream.config import Config, load_config
from liftstream.errors import InputError, LiftstreamError, StateError, suggestion
from liftstream.features import Features, flattened
from liftstream.kafka import cluster
from liftstream.kafka.clients import Clients
from liftstream.kafka.models import ModelFeed
from liftstream.kafka.topics import Topics
from liftstream.learn import guard, tables
from liftstream.learn.model import ExportedModel
from liftstream.learn.predictor import Predictor
from liftstream.records import Records
from liftstream.score.card import Name, Scorecard, blank_cards, marked
from liftstream.score.decisions import NO_KEYS
from liftstream.times import wall_clock
from liftstream_schemas import Answer

POLL_SECONDS, RETRY_SECONDS = 0.1, 1.0


class Scorer:
    """Follows the models topic in a thread, and may be called from any number of others.

    While Kafka is away it goes on with the last models that it read.
    """

    def __init__(self, config: Config | str | os.PathLike[str], wait: bool = True) -> None:
        """Reads the latest models first, and fails if it cannot. Without ``wait`` it returns at
        once, and answers as if there were no model until it is ``ready``."""
        self._config = config if isinstance(config, Config) else load_config(Path(config))
        self._clients, self._topic = Clients(self._config), Topics(self._config).models
        self._metrics = list(self._config.metrics)
        self._cards: dict[Name, Scorecard] = {}
        self._blank_card = blank_cards(self._config)
        self._refusals: dict[Name, str] = {}
        self.failure: Exception | None = None
        """Why it cannot read the models now, if it cannot."""
        self._ready, self._tried, self._closed = (threading.Event() for _ in range(3))
        self._thread = threading.Thread(target=self._follow, name="liftstream.Scorer", daemon=True)
        self._thread.start()
        if wait and self._tried.wait() and not self.ready:
            self.close()
            raise self.failure or LiftstreamError("The models could not be read.")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._closed.set()
        self._thread.join()

    @property
    def ready(self) -> bool:
        """Whether it has read the models topic to its end."""
        return self._ready.is_set()

    def score(
        self,
        experiment: str,
        features: Mapping[str, Any],
        unit: str | int | None = None,
        metric: str | None = None,
    ) -> Answer:
        """With a ``unit``, an arm is drawn for it as for a request."""
        card, row = self._card(experiment, metric), _row(features)
        raw = card.predictor.catalog.row(row) if card.predictor else None
        return _answers(card, raw, 1, None if unit is None else [str(unit)])[0]

    def score_many(
        self,
        experiment: str,
        rows: Any,
        units: Sequence[str | int] | None = None,
        metric: str | None = None,
    ) -> list[Answer]:
        """``rows`` is a list of dicts, a dict of columns or a dataframe."""
        card = self._card(experiment, metric)
        x = Features.of(list(map(_row, rows))) if isinstance(rows, list) else tables.features(rows)
        if units is not None and len(units) != len(x):
            raise InputError(f"There are {len(x):,} rows, and {len(units):,} units.")
        raw = card.predictor.catalog.matrix(x) if card.predictor else None
        names = None if units is None else list(map(str, units))
        return _answers(card, raw, len(x), names) if len(x) else []

    def export(self, experiment: str, metric: str | None = None) -> bytes:
        """The latest model, for ``Model.from_bytes``."""
        card = self._card(experiment, metric)
        if not card.predictor:
            known = {name for (name, _), each in self._cards.items() if each.predictor}
            hint = suggestion(str(experiment), known) if known else "None has one yet."
            raise InputError(f"No model of the experiment {experiment!r} is published. {hint}")
        return ExportedModel.pack(
            card.predictor.to_bytes(), card.modelled, card.costs(wall_clock())
        )

    def _card(self, experiment: str, metric: str | None) -> Scorecard:
        if metric is None and len(self._metrics) > 1:
            raise InputError(f"Name the metric. {suggestion('', self._metrics)}")
        name = str(experiment), self._metrics[0] if metric is None else metric
        if card := self._cards.get(name):
            return card
        if name in self._refusals:
            raise StateError(self._refusals[name])
        if name[1] not in self._metrics:
            hint = suggestion(str(metric), self._metrics)
            raise InputError(f"There is no metric called {metric!r}. {hint}")
        return self._blank_card(name)

    def _follow(self) -> None:
        while not self._closed.is_set():
            try:
                self._read()
            except Exception as failure:  # the thread must outlive any of them
                self.failure = failure
            finally:
                self._tried.set()
            self._closed.wait(RETRY_SECONDS)

    def _read(self) -> None:
        admin = self._clients.admin()
        with self._clients.without_waiting(admin), closing(self._clients.reader()) as reader:
            if self._topic not in cluster.partition_counts(admin):
                raise InputError(
                    f"The cluster shows this user no topic {self._topic!r}. "
                    "Check `name`, and start the worker first."
                )
            for experiment in self._config.experiments:  # loads the kernels that draw from a split
                _answers(self._blank_card((experiment, self._metrics[0])), None, 1, [""])
            feed = ModelFeed(reader, self._topic)
            latest = {self._use(model) for model in feed.news()}
            self._cards = {name: card for name, card in self._cards.items() if name in latest}
            self.failure = None
            self._ready.set()
            self._tried.set()
            while not self._closed.is_set():
                for model in feed.news(POLL_SECONDS):
                    self._use(model)

    def _use(self, model: PublishedModel) -> Name:
        """A model that cannot be loaded whole is refused, as its numbers would be different."""
        name = model.experiment, model.metric
        try:
            predictor = Predictor.from_bytes(model.predictor)
            card = Scorecard(self._config, name, model.treatments, predictor)
            _answers(card, predictor.typical(), 1, [""])  # loads its kernels
        except guard.FAULTS as fault:
            self._refusals[name] = f"The model of {name[0]!r} cannot be loaded here. {fault}"
            self._cards.pop(name, None)
        else:
            self._cards[name] = card
            self._refusals.pop(name, None)
        return name


def _answers(card: Scorecard, raw: Floats | None, n: int, units: list[str] | None) -> list[Answer]:
    keys, times = hashes(units) if units else NO_KEYS, np.array([wall_clock()] * n)
    missing = marked(*card.predictor.missing(raw)) if card.predictor and raw is not None else ()
    return list(Records(Answer, [*card.fields(units or [""] * n, raw, times, keys), missing]))


def _row(given: Mapping[str, Any]) -> dict[str, Any]:
    """Read as the worker reads a record's features."""
    try:
        return tables.plain_row(given)
    except InputError:
        if not isinstance(given, Mapping):
            raise
    try:
        return tables.plain_row(flattened(given))
    except ValueError as error:
        raise InputError(f"The features cannot be read: {error}") from None
