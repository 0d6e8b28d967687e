"""What the samples say, and what looks wrong in them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from liftstream.blocks import Assignments, Kind
from liftstream.cells import BOOLEAN, NUMBER, TEXT
from liftstream.check.sampling import Sample
from liftstream.config import Config
from liftstream.config.inputs import Input
from liftstream.errors import suggestion
from liftstream.features import Features
from liftstream.ingest.fields import where_from
from liftstream.limits import MAX_ARMS
from liftstream.texts import Texts
from liftstream.times import DAY, format_time, wall_clock

ENOUGH = 50  # records, to judge a feature by
_TYPES = {NUMBER: "number", BOOLEAN: "boolean", TEXT: "text"}


class Feature(NamedTuple):
    name: str
    types: list[str]
    present: float
    distinct: int
    is_id: bool


def merged(samples: Sequence[Sample], kind: Kind) -> Any:
    tables = [sample.tables[kind] for sample in samples if kind in sample.tables]
    return tables[0].concat(tables) if tables else None


def describe(features: Features) -> list[Feature]:
    found = []
    for name, cells in features.names.groups():
        kinds, values = features.kinds[cells], features.values[cells]
        distinct = len(set(zip(kinds.tolist(), values.tolist(), strict=True)))
        is_whole = bool((values == np.floor(values)).all())
        # Whole numbers that large are more likely times or cents.
        is_id = len(cells) >= ENOUGH and distinct > 0.95 * len(cells) and is_whole
        is_id &= bool((kinds == TEXT).all()) or "id" in name.lower()
        types = [_TYPES[kind] for kind in np.unique(kinds).tolist()]
        found.append(Feature(name, types, len(cells) / len(features), distinct, is_id))
    return sorted(found)


def arms(assignments: Assignments) -> dict[str, Counter[str]]:
    groups = assignments.experiment.groups()
    return dict(sorted((name, Counter(assignments.arm[rows].texts())) for name, rows in groups))


def matched(samples: Sequence[Sample], kind: Kind) -> float | None:
    """The share of the sampled records of a kind whose unit is among the sampled assignments."""
    assignments, others = merged(samples, "assignments"), merged(samples, kind)
    return float(np.isin(others.key, assignments.key).mean()) if assignments and others else None


def warnings(config: Config, samples: Sequence[Sample]) -> Iterator[str]:
    for sample in samples:
        yield from _about_topic(sample, config.topics[sample.topic])
    if assignments := merged(samples, "assignments"):
        yield from _about_arms(config, assignments)
    seen = sum((sample.events for sample in samples), Counter[str]())
    for name, metric in config.metrics.items():
        if seen and seen.keys().isdisjoint(metric.events):
            hint = suggestion(metric.events[0], dict(seen.most_common(20)))
            yield f"metrics.{name}.event: no sampled outcome is {metric.events[0]!r}. {hint}"
    for kind in ("outcomes", "profiles"):
        if matched(samples, kind) == 0:
            ours, theirs = assignments.unit.texts()[0], merged(samples, kind).unit.texts()[0]
            yield (
                f"{kind}.unit: none of the sampled {kind} has the unit of a sampled assignment. "
                f"Is {theirs!r} the same kind of id as {ours!r}?"
            )


def _about_topic(sample: Sample, mappings: list[tuple[Kind, Input]]) -> Iterator[str]:
    if not sample.records:
        yield f"{sample.topic!r} is empty. No window closes until it delivers."
        return
    for reason, count in sample.reasons.most_common(3):
        yield f"{sample.topic!r}: {count:,} of {sample.records:,} are unreadable: {reason}."
    for kind, mapping in mappings:
        if (table := sample.tables.get(kind)) is None:
            example = sample.example[:300].decode(errors="replace")
            yield f"{kind}: no sampled record of {sample.topic!r} is read as one. One is: {example}"
            continue
        for name in ("features", "propensity", "value", "id"):
            is_expected = getattr(mapping, name) != name or name == "features"
            if is_expected and hasattr(table, name) and not _is_present(getattr(table, name)):
                yield f"{kind}.{name}: {where_from(mapping, name)} is never present."
        middle = int(np.median(table.time))
        if not 3_650 * DAY < middle < wall_clock() + DAY:
            yield f"{kind}.time: the times are around {format_time(middle)}. Is it the right field?"
        if kind != "outcomes":
            yield from _about_features(kind, table)


def _is_present(column: Any) -> bool:
    if isinstance(column, Features):
        return bool(column.counts.any())
    return bool((column.are_given() if isinstance(column, Texts) else ~np.isnan(column)).any())


def _about_features(kind: Kind, table: Any) -> Iterator[str]:
    leave_out = f"Leave it out with {kind}.except_features."
    for name, types, _, distinct, is_id in describe(table.features):
        if is_id:
            yield f"The feature {name!r} looks like an id: nearly every value differs. {leave_out}"
        elif len(types) > 1:
            yield f"The feature {name!r} is {' and '.join(types)}, which are learned apart."
        elif kind == "assignments" and distinct <= MAX_ARMS and _tells_arm(table, name):
            yield f"The feature {name!r} gives the arm away, so it cannot precede it. {leave_out}"


def _tells_arm(assignments: Assignments, name: str) -> bool:
    features, value = assignments.features, np.full(len(assignments), np.inf)
    cells = features.names.among([name])
    value[features.rows()[cells]] = features.values[cells]
    for _, rows in assignments.experiment.groups():
        pairs = set(zip(value[rows].tolist(), assignments.arm.codes[rows].tolist(), strict=True))
        values, given = {value for value, _ in pairs}, {arm for _, arm in pairs}
        if len(rows) >= ENOUGH and len(given) > 1 and len(pairs) == len(values):
            return True
    return False


def _about_arms(config: Config, assignments: Assignments) -> Iterator[str]:
    seen = arms(assignments)
    for name in sorted(config.experiments.keys() - seen.keys()):
        yield f"experiments.{name}: no sampled assignment is of it. {suggestion(name, seen)}"
    for name, counts in seen.items():
        settings = config.experiment(name)
        if settings.control not in counts:
            hint = suggestion(settings.control, counts)
            yield f"experiments.{name}.control: no sampled unit is in {settings.control!r}. {hint}"
        elif len(counts) == 1:
            yield f"Every sampled unit of {name!r} is in the control."
        if settings.split and (strays := counts.keys() - settings.arms):
            yield f"experiments.{name}.split: it does not list {min(strays)!r}."
