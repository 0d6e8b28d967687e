"""Numba's own log shows each kernel that a process loads or compiles, so a warm cache will do."""

import os
import random
import re
import subprocess
import sys

import pytest
from msgspec.structs import replace

from liftstream.config import parse_config
from liftstream.learn import registry
from liftstream.warm_up import warm_up
from tests.support.app import encoded, liftstream, toml
from tests.support.events import SETTINGS, START, awkward_events, coupon_events

SHOP = SETTINGS | {"name": "shop", "assignments": {"topic": "a"}, "outcomes": {"topic": "o"}}
UNITS = 12_000
WARM = "warm now"
RUN_EVERYTHING = f"""
import sys
from pathlib import Path
from liftstream import Scorer
from liftstream.config import load_config
from liftstream.files.replay import replay
from liftstream.kafka.worker import Worker
from liftstream.warm_up import warm_up, warm_up_built_ins

config, folder = load_config(Path(sys.argv[1])), Path(sys.argv[1]).parent
warm_up_built_ins(folder) if config.estimators else warm_up(config, folder)
print({WARM!r})
until = {START + 2 * UNITS} * 10**6
assert Worker(config, until).run()
files = {{kind: folder / f"{{kind}}.jsonl" for kind in ("assignments", "outcomes")}}
kinds = {{alert.kind for alert in replay(config, files, folder / "out", until).alerts}}
assert "effect_drift" in kinds and "plugin_failed" not in kinds, kinds
with Scorer(config) as scorer:
    for experiment in ("e", "wide"):
        assert scorer.score(experiment, {{"age": 31}}, "u1", "spend").uplift
        assert scorer.score_many(experiment, [{{"age": 31}}, {{}}], [1, 2], "spend")[1].uplift
"""


def kernels(log):
    return set(re.findall(r"\[cache\] data (?:loaded from|saved to) '(.+)'", log))


def varied_events():
    """An effect that turns, 200 features, logged and planned propensities, and awkward cases."""
    rng = random.Random(0)
    assignments, outcomes = coupon_events(0, UNITS)
    for outcome in outcomes:
        if outcome["unit"] > UNITS * 2 / 3:
            outcome["value"] *= -3
    wide = [
        each | {"experiment": "wide", "features": {f"x{i}": rng.random() for i in range(200)}}
        for each in assignments[:1_500]
    ]
    logged = [each | {"experiment": "logged", "propensity": 0.5} for each in assignments[:1_500]]
    awkward = awkward_events(0, 1_500, 1_500)
    return [
        sorted(events, key=lambda event: event["time"])
        for events in (assignments + wide + logged + awkward[0], outcomes + awkward[1])
    ]


@pytest.mark.parametrize("built_ins", [False, True], ids=["defaults", "built-ins"])
def test_a_worker_a_replay_and_a_scorer_need_no_kernel_that_the_warm_up_missed(make_app, built_ins):
    metrics = {name: SETTINGS["metrics"][name] for name in ("spend", "rating")}
    split = {"control": 1 / 3, "small": 1 / 3, "large": 1 / 3}
    app = make_app(SETTINGS | {"metrics": metrics, "experiments": {"banner": {"split": split}}})
    if built_ins:
        ours = [plugin for plugin in registry.installed() if plugin.distribution == "liftstream"]
        app.configure(
            estimators=[plugin.name for plugin in ours if plugin.group == "estimator"],
            parameters={"t-learner": {"learner": "linear"}, "r-learner": {"learner": "trees"}},
        )
    for kind, events in zip(("assignments", "outcomes"), varied_events(), strict=True):
        app.send(getattr(app, kind), events)
        (app.folder / f"{kind}.jsonl").write_bytes(b"\n".join(map(encoded, events)))
    result = subprocess.run(
        [sys.executable, "-c", RUN_EVERYTHING, app.config],
        env=os.environ | {"NUMBA_DEBUG_CACHE": "1"},
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert result.returncode == 0, result.stderr
    warming, running = result.stdout.split(WARM)
    assert kernels(warming)
    assert not kernels(running), "make the events in warm_up.py reach these"


def test_compile_takes_the_estimators_of_a_configuration_or_else_all(tmp_path):
    path = tmp_path / "shop.toml"
    logging = {"env": os.environ | {"NUMBA_DEBUG_CACHE": "1"}}
    path.write_text(toml(SHOP | {"estimators": ["aipw"]}))
    few, every = liftstream("compile", path, **logging), liftstream("compile", **logging)
    assert (few.returncode, every.returncode) == (0, 0), few.stderr + every.stderr
    for result, has_tree in ((few, False), (every, True)):
        assert result.stdout.endswith("The kernels are compiled.\n")
        assert any("/tree/" in kernel for kernel in kernels(result.stdout)) == has_tree

    path.write_text(toml(SHOP | {"estimators": ["forrest"]}))
    assert "'forest'" in liftstream("compile", path).stderr


def test_the_same_models_are_warmed_up_once_and_leave_nothing(tmp_path):
    config = parse_config(SHOP | {"parameters": {"forest": {"n_trees": 3}}})
    (tmp_path / "warm-up" / "join").mkdir(parents=True)
    (tmp_path / "warm-up" / "join" / "state.db").write_text("left by a killed worker")
    warm_up(config, tmp_path)
    assert not any(tmp_path.iterdir())

    (unusable := tmp_path / "file").touch()
    warm_up(config, unusable)
    with pytest.raises(NotADirectoryError):
        warm_up(replace(config, parameters={"forest": {"n_trees": 5}}), unusable)
