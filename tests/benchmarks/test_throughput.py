"""The benchmark's machinery, at a tiny size."""

import json
import subprocess
import sys
from contextlib import ExitStack

import pytest
from confluent_kafka.admin import NewTopic

from benchmarks.arena import open_arena
from benchmarks.checks import check_join, check_whole_job
from benchmarks.throughput import compare
from benchmarks.timing import measure
from benchmarks.workload import Workload

UNITS = 500
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="CPU times are read from /proc")


@pytest.fixture(scope="module")
def arena(java):
    with open_arena() as arena:
        yield arena


def test_ours_and_the_bare_loop_are_timed_and_checked(arena, capsys):
    is_complete = compare(arena, ["bare", "liftstream-1"], UNITS, repeats=1)
    printed = capsys.readouterr().out
    assert is_complete, printed
    assert "of scores from a ready model" in printed
    assert "liftstream-1 / it" in printed


def test_only_the_true_join_passes(arena):
    events = arena.events(Workload(UNITS))
    truth = [{"unit": f"user-{n}", "y": y} for n, y in enumerate(events.spend.tolist())]

    def check(rows):
        with arena.application(events) as app:
            topic = f"{app.name}.rows"
            app.admin.create_topics([NewTopic(topic, 1)])[topic].result()
            app.send(topic, rows, [0])
            return check_join(app, events.spend)

    spent = sum(json.loads(o)["value"] for _, chunk in events.workload.chunks() for o in chunk)
    assert check(truth) == f"y sums to {spent:,.2f}"
    with pytest.raises(RuntimeError, match="499 records"):
        check(truth[1:])
    with pytest.raises(RuntimeError, match="of 499 units"):
        check([truth[1], *truth[1:]])
    with pytest.raises(RuntimeError, match="1 wrong y"):
        check([truth[0] | {"y": truth[0]["y"] + 0.01}, *truth[1:]])


def test_a_job_that_learned_nothing_fails(arena):
    events = arena.events(Workload(UNITS))
    with arena.application(events) as app:
        topics = [NewTopic(f"{app.name}.{kind}", 1) for kind in ("scores", "estimates")]
        for request in app.admin.create_topics(topics).values():
            request.result()
        scores = [{"unit": f"user-{n}", "uplift": None} for n in range(UNITS)]
        app.send(f"{app.name}.scores", scores, [0])
        with pytest.raises(RuntimeError, match="estimates"):
            check_whole_job(app, events.spend)


@pytest.mark.parametrize(
    ("scripts", "complaint"),
    [
        (["""echo '"event": "started"'"""], "exited before it logged 'done'"),
        (["""echo '"event": "started"'; exec sleep 60""", "exec sleep 60"], "Still waiting"),
    ],
    ids=["gives up", "starts late"],
)
def test_a_spoilt_run_has_no_time(tmp_path, scripts, complaint):
    with ExitStack() as stack:
        processes = []
        for number, script in enumerate(scripts):
            log = tmp_path / f"{number}.log"
            process = subprocess.Popen(
                script, shell=True, stdout=stack.enter_context(log.open("w"))
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            process.log = log
            processes.append(process)
        with pytest.raises(RuntimeError, match=complaint):
            measure(processes, broker=processes[0], start="started")
