"""The structures that hold state, against plain lists, and how that state is freed."""

import numpy as np
import pytest

from liftstream.errors import StateError
from liftstream.join.tables import Exposures
from liftstream.state.index import Index
from liftstream.state.store import Store
from liftstream.state.timeline import Timeline
from liftstream.times import SECOND, format_time
from tests.support.events import START
from tests.support.stages import Stages

METRICS = {"bought": {"event": "purchase", "aggregate": "any", "window": "50s"}}
SETTINGS = {"metrics": METRICS, "join": {"lateness": "5s", "keep": "50s"}}


def exposures(times, keys):
    keys = np.asarray(keys, np.uint64)
    return Exposures(np.asarray(times, np.int64), keys, keys, keys)


def reopened(store):
    store.commit()
    store.close()
    return Store(store.folder)


@pytest.mark.parametrize("disorder", [1, 300, 5_000])
def test_a_timeline_gives_each_row_once_in_steps_of_bounded_size(tmp_path, small_limits, disorder):
    rng, store = np.random.default_rng(0), Store(tmp_path)
    times = np.arange(3_000) + rng.integers(0, disorder, 3_000)
    times[[5, 700]] = -(10**15), 10**15
    timeline = Timeline(store, "rows", Exposures)
    for share in np.array_split(np.arange(3_000), 200):
        timeline.add(exposures(times[share], share))
    timeline.save()

    start, seen = -(2**62), []
    while start < 2**62:
        timeline = Timeline(store := reopened(store), "rows", Exposures)
        assert timeline.count_after(start) == 3_000 - len(seen)
        end = timeline.reach(start, 100)
        keys = [key for part in timeline.between(start, end) for key in part.key.tolist()]
        assert sorted(keys) == np.flatnonzero((times > start) & (times <= end)).tolist()
        assert len(keys) < 300
        timeline.discard(end)
        start, seen = end, seen + keys
    assert store.keys("rows/") == []


def test_an_index_finds_every_row_after_merges_restarts_and_damage(tmp_path, small_limits):
    rng, store, stored = np.random.default_rng(0), Store(tmp_path), []
    keys = np.array([0, 2**64 - 1, *rng.integers(0, 2**64, 500, np.uint64).tolist()], np.uint64)
    for step in range(120):
        if step % 10 == 0:
            store = reopened(store)
            if step == 90:
                next(tmp_path.glob("*.run")).unlink()
            if step == 60:
                damaged = next(tmp_path.glob("*.run"))
                damaged.write_bytes(bytes(800) + damaged.read_bytes()[800:])
            index = Index(store, "index", Exposures.empty(), lambda rows: rows.time >= 0)
        new = rng.choice(keys, rng.integers(1, 40))
        index.add(exposures([step] * len(new), new))
        stored += [(key, step) for key in new.tolist()]
        wanted = rng.choice(keys, 60)
        found = index.find(wanted)
        expected = [row for row in stored if row[0] in set(wanted.tolist())]
        assert sorted(zip(found.key.tolist(), found.time.tolist(), strict=True)) == sorted(expected)
    store.commit()
    assert len(list(tmp_path.glob("*.run"))) < 10


def flow(stages, start, stop, experiment="e"):
    for first in range(start, stop, 20):
        units = [{"unit": second, "time": START + second} for second in range(first, first + 20)]
        stages.read(("assignments", 0), [u | {"experiment": experiment, "arm": "a"} for u in units])
        stages.read(("outcomes", 0), [unit | {"event": "purchase"} for unit in units])
        stages.settle()
    stages.restart()


def stored_rows(stages, name):
    return sum(int(key.split("/")[3]) for key in stages.stores[-1].keys(f"{name}/"))


def test_only_first_exposures_outlive_their_windows(tmp_path, small_limits):
    stages = Stages(tmp_path, SETTINGS)
    flow(stages, 0, 2_000)
    assert stored_rows(stages, "exposures") == 2_000
    assert stored_rows(stages, "windows") < 100
    assert stored_rows(stages, "outcomes") < 150
    assert len(list(tmp_path.glob("join-0/outcomes-*.run"))) < 5


def test_an_ended_experiment_takes_no_later_unit_and_frees_its_state(tmp_path, small_limits):
    ending = {"experiments": {"e": {"end": format_time((START + 500) * SECOND)}}}
    stages = Stages(tmp_path, SETTINGS | ending)
    flow(stages, 0, 600)
    assert (stored_rows(stages, "exposures"), stages.tally.assignments.filtered) == (500, 100)
    flow(stages, 600, 800, experiment="next")
    assert stored_rows(stages, "exposures") == 200
    assert sum(path.stat().st_size for path in tmp_path.glob("join-0/exposures-*.run")) < 200 * 40

    stages.restart(**SETTINGS)  # the ended experiment's table may go
    flow(stages, 0, 20)
    assert [row["y"] for row in stages.records["joined"] if row["experiment"] == "e"] == [1] * 500
    assert stages.tally.outcomes.waiting < 200
    with pytest.raises(StateError, match=r"experiments\.e\.end"):
        stages.restart(**SETTINGS, experiments={"e": {"end": "2030-01-01"}})


def test_an_ended_experiment_frees_its_model(tmp_path):
    ending = {"experiments": {"e": {"control": "a", "end": format_time((START + 500) * SECOND)}}}
    stages = Stages(tmp_path, SETTINGS | ending, learning=True)
    flow(stages, 0, 500)
    assert len(stages.stores[-1].keys("study/")) == 1
    flow(stages, 500, 800)
    stages.rest()
    stages.restart(**SETTINGS)
    assert stages.stores[-1].keys("study/") == []


def test_units_that_share_one_timestamp_close_in_steps_of_bounded_size(tmp_path, small_limits):
    stages = Stages(tmp_path, SETTINGS, until=START + 50)
    campaign = [
        {"unit": unit, "experiment": "e", "arm": "a", "time": START} for unit in range(1_000)
    ]
    stages.read(("assignments", 0), campaign)
    stages.settle()
    for source in stages.sources:
        stages.report(source, until=(START + 50) * SECOND)
    released = [0]
    while released[-1] < 1_000:
        stages.join(0)
        released.append(len(stages.records["joined"]))
        stages.restart()
    assert np.diff(released).max() < 100
    assert len({row["unit"] for row in stages.records["joined"]}) == released[-1] == 1_000
