"""Reads a topic's messages into tables, by each of the mappings that draw on that topic."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
from msgspec import Struct

from liftstream.blocks import Events, Kind, Origins
from liftstream.columns import Bools, Ints, Labels, hashes
from liftstream.config import Config
from liftstream.config.inputs import RECORDS, REGISTRY_FORMATS, Input, listed
from liftstream.ingest import fields
from liftstream.ingest.lookup import Lookup, steps
from liftstream.ingest.messages import Messages
from liftstream.ingest.parsing import Deserialize, Failures, Parser, times_of
from liftstream.ingest.tables import build
from liftstream.times import DAWN

Deserializers = Callable[[str, str], Deserialize]  # by format and topic

# In a shared topic, a mapping without ``where`` takes the records that have this field.
_TELLING = {"assignments": "arm", "outcomes": "event", "profiles": "features"}


class Recipe(Struct):
    """All that decides what is read from one topic."""

    mappings: list[tuple[Kind, Input]]
    metrics: list[list[str]]  # each one's events
    valued: list[str]  # the events whose value is needed
    shared: bool  # the topic holds several kinds

    @classmethod
    def of(cls, config: Config, topic: str) -> Self:
        metrics = config.metrics.values()
        return cls(
            config.topics[topic],
            sorted(metric.events for metric in metrics),
            sorted({event for metric in metrics if metric.needs_value for event in metric.events}),
            len(config.topics[topic]) > 1,
        )

    @property
    def events(self) -> set[str]:
        return {event for events in self.metrics for event in events}

    def mends(self, earlier: Self) -> bool:
        """Whether it may take records that the other should have. A new metric's are not such."""
        grown = (e for e in earlier.metrics if e not in self.metrics and self.events & set(e))
        return self.mappings != earlier.mappings or ("outcomes" in self.kinds and any(grown))

    @property
    def kinds(self) -> list[Kind]:
        return list(dict.fromkeys(kind for kind, _ in self.mappings))


class Taken(NamedTuple):
    kind: Kind
    rows: Ints
    table: Events


class Reading(NamedTuple):
    """One row a record. A record that is neither taken nor among the failures was filtered out."""

    positions: Ints
    serials: Ints
    times: Ints  # DAWN where there is none
    unit: Callable[[int], int]  # a hash, which is worked out only if asked for
    taken: list[Taken]
    failures: Failures
    events: list[str]  # of the outcomes, whether or not a metric counts them
    lost: dict[Kind, list[int]]  # the failures that are known to be of a kind

    def told_times(self) -> Ints:
        """An unreadable record's time moves nothing."""
        return np.where(self.is_unreadable(), DAWN, self.times)

    def is_taken(self, kind: Kind | None = None) -> Bools:
        marks = np.zeros(len(self.times), np.bool_)
        for taken in self.taken:
            if kind in (None, taken.kind):
                marks[taken.rows] = True
        return marks

    def is_unreadable(self) -> Bools:
        marks = np.zeros(len(self.times), np.bool_)
        marks[list(self.failures)] = True
        return marks


class Reader:
    def __init__(
        self, recipe: Recipe, topic: str, partition: int, registry: Deserializers | None
    ) -> None:
        self._recipe, self._topic, self._partition = recipe, topic, partition
        inputs = [(m, RECORDS[kind].__struct_fields__) for kind, m in recipe.mappings]
        entered = {  # by anything but a mapping's one object of features
            steps(path)[0]
            for mapping, names in inputs
            for paths in (
                *(mapping.paths(n) for n in names if not _is_whole(mapping, n)),
                mapping.where,
            )
            for path in (*paths, mapping.unwrap)
            if isinstance(path, str)
        }
        whole = {steps(str(m.features))[0] for m, names in inputs for n in names if _is_whole(m, n)}
        features = None if any(mapping.unwrap for mapping, _ in inputs) else whole - entered
        format = recipe.mappings[0][1].format
        deserialize = registry(format, topic) if registry and format in REGISTRY_FORMATS else None
        self._parser = Parser(format, entered | whole, features, deserialize)

    def read(self, messages: Messages, now: int) -> Reading:
        documents, positions, serials, failures = self._parser.parse(messages)
        whole, mappings = Lookup(documents, messages, positions), self._recipe.mappings
        intact = np.ones(len(documents), np.bool_)
        intact[list(failures)] = False
        if any(mapping.skip_tombstones for _, mapping in mappings):
            failures = {r: why for r, why in failures.items() if messages.values[positions[r]]}
        origins = Origins(
            Labels.repeat(self._topic, len(documents)),
            np.full(len(documents), self._partition),
            messages.offsets[positions],
        )
        lookups = [whole.unwrapped(m.unwrap) if m.unwrap else whole for _, m in mappings]
        times, unclaimed = np.full(len(documents), DAWN), intact.copy()
        untaken = {kind: intact.copy() for kind in self._recipe.kinds}
        unfit: dict[Kind, Failures] = {kind: {} for kind in untaken}
        taken, events, eventless = [], [], set()
        # Of a kind's mappings, the first that can read a record takes it.
        for (kind, mapping), lookup in zip(mappings, lookups, strict=True):
            rows = np.flatnonzero(untaken[kind] & self._claims(kind, mapping, lookup))
            unclaimed[rows] = False
            if kind == "outcomes":
                # Before any other check: a page view that no metric counts need not name a unit.
                names, nameless = fields.field(kind, mapping, "event", lookup[rows])
                eventless |= set(rows[list(nameless)].tolist())
                events += (names := fields.texts(names))
                rows = rows[Labels.of(names).among({*self._recipe.events, ""})]
            own = origins[rows] if len(rows) < len(origins) else origins
            table, reasons = build(kind, mapping, lookup[rows], own, self._recipe.valued, now)
            fit = np.delete(np.arange(len(rows)), list(reasons))
            unfit[kind] = {int(rows[row]): why for row, why in reasons.items()} | unfit[kind]
            untaken[kind][rows[fit]] = False
            times[rows] = np.maximum(times[rows], table.time)
            taken.append(Taken(kind, rows[fit], table[fit] if reasons else table))
        lost = {kind: [row for row in unfit[kind] if untaken[kind][row]] for kind in unfit}
        failures |= {row: unfit[kind][row] for kind, rows_lost in lost.items() for row in rows_lost}
        lost = {kind: sorted(set(rows_lost) - eventless) for kind, rows_lost in lost.items()}
        if len(self._recipe.kinds) > 1 and not any(mapping.where for _, mapping in mappings):
            telling = " nor ".join(fields.where_from(m, _TELLING[kind]) for kind, m in mappings)
            failures |= dict.fromkeys(
                np.flatnonzero(unclaimed).tolist(), f"it has neither {telling}"
            )

        # Records that are filtered out still tell the time.
        intact[list(failures)] = False
        others, (_, first) = np.flatnonzero(intact & (times == DAWN)), mappings[0]
        times[others] = times_of(lookups[0][others].column(first.paths("time")))[0]

        def unit(row: int) -> int:
            value = lookups[0][np.array([row])].column(first.paths("unit"))[0]
            return int(hashes([str(origins.offset[row] if value is None else value)])[0])

        return Reading(positions, serials, times, unit, taken, failures, events, lost)

    def _claims(self, kind: Kind, mapping: Input, lookup: Lookup) -> Bools:
        claims = np.ones(len(lookup), np.bool_)
        for path, allowed in mapping.where.items():
            values = Labels.of(fields.texts(lookup.column([path])))
            claims &= values.among(fields.texts(listed(allowed)))
        if not mapping.where and self._recipe.shared:
            values_present = lookup.column(mapping.paths(_TELLING[kind]))
            claims &= np.array([value is not None for value in values_present], np.bool_)
        return claims


def _is_whole(mapping: Input, name: str) -> bool:
    """Whether the field is the features, and they are one top-level object."""
    path = mapping.features
    return name == "features" and isinstance(path, str) and len(steps(path)) == 1
