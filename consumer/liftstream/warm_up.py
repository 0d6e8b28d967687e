"""Compiles or loads the kernels, by playing a small made-up experiment through the real stages."""

import shutil
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import json, structs

from liftstream.blocks import EventBlock, Kind
from liftstream.config import Config, parse_config
from liftstream.dealing import merge_events
from liftstream.files.pipeline import Pipeline
from liftstream.ingest.messages import Messages
from liftstream.ingest.reader import Recipe
from liftstream.ingest.stage import Ingest, Source
from liftstream.learn import registry
from liftstream.learn.configured import all_estimators
from liftstream.output import Output
from liftstream.state import runs
from liftstream.state.store import Store
from liftstream.times import SECOND, wall_clock

UNITS = 1_600  # enough for every model to be fitted and to predict
WIDE_UNITS, WIDE_FEATURES = 300, 60  # many features take other paths
START = 1_700_000_000
_APPLICATION = {
    "name": "warm-up",
    "assignments": {"topic": "assignments"},
    "outcomes": {"topic": "outcomes"},
    "profiles": {"topic": "profiles"},
    "requests": {"topic": "requests"},
    "metrics": {"spend": {"event": "purchase", "aggregate": "sum", "window": "1s"}},
    "join": {"lateness": "1s"},
}
_played: set[bytes] = set()

Events = dict[Kind, list[dict[str, Any]]]


def warm_up(config: Config, scratch: Path) -> None:
    """For all that a configuration runs. A second call for the same models costs nothing."""
    labels, nuisance = list(all_estimators(config)), structs.asdict(config.nuisance)
    _play_once(scratch, estimators=labels, parameters=config.parameters, nuisance=nuisance)


def warm_up_built_ins(scratch: Path) -> None:
    """For every estimator and base learner that comes with liftstream."""
    ours = [plugin for plugin in registry.installed() if plugin.distribution == "liftstream"]
    _play_once(scratch, estimators=[plugin.name for plugin in ours if plugin.group == "estimator"])
    learners = {plugin.name for plugin in ours if plugin.group == "learner"}
    for name in sorted(learners - {"river"}):  # which is slow, and has no kernel
        _play_once(
            scratch,
            estimators=["dr-learner"],
            parameters={"dr-learner": {"learner": name}},
            nuisance={"outcome_learner": name, "propensity_learner": name},
        )


def _play_once(scratch: Path, **models: object) -> None:
    if (key := json.encode(models)) in _played:
        return
    folder = scratch / "warm-up"
    shutil.rmtree(folder, ignore_errors=True)  # as a killed process left it
    with ExitStack() as stack:
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        _play(parse_config(_APPLICATION | models), folder, stack)
    runs.warm_up()  # its merging is reached only by a large state
    _played.add(key)


def _play(config: Config, folder: Path, stack: ExitStack) -> None:
    until = (START + 2 * UNITS) * SECOND
    pipeline = Pipeline(config, until, folder, stack)
    store = stack.enter_context(closing(Store(folder / "ingest")))
    ingests = {
        t: Ingest(config, Source(t, 0), Recipe.of(config, t), store, 0) for t in config.topics
    }
    for events in _rounds():
        output = Output()
        for kind, records in events.items():
            messages = Messages(list(map(json.encode, records)), np.arange(len(records)))
            ingests[kind].read(messages, wall_clock(), output)
        reports = [ingest.report(1, None, until) for ingest in ingests.values()]
        for results in pipeline.run(merge_events([*output.event_blocks, EventBlock(reports)])):
            for scores in results.scores:
                scores.json_lines()


def _rounds() -> Iterator[Events]:
    """Units to learn from, and then a few that meet the model."""
    rng = np.random.default_rng(0)
    events: Events = {"profiles": [], "assignments": [], "outcomes": []}
    for unit, (number, noise, text, arm) in enumerate(rng.normal(size=(UNITS, 4)).tolist()):
        seen = {"unit": unit, "time": START + unit}
        profile = {"time": START + unit - 1, "features": {"text": "ab"[text > 0]}}
        assignment = {"experiment": "narrow", "arm": "treated" if arm > 0 else "control"}
        value = (arm > 0) * number * (3 if text > 0 else -1) + noise
        events["profiles"].append(seen | profile)
        events["assignments"].append(seen | assignment | {"features": {"number": number}})
        events["outcomes"].append(seen | {"event": "purchase", "value": value, "id": unit})
    rows = rng.normal(size=(WIDE_UNITS, WIDE_FEATURES)).tolist()
    events["assignments"] += [
        narrow | {"experiment": "wide", "features": dict(enumerate(row))}
        for narrow, row in zip(events["assignments"], rows, strict=False)
    ]
    yield events
    yield dict.fromkeys(("assignments", "requests"), events["assignments"][:2])
