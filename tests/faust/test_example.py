"""The example, from a fresh install, and the manual's app."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from confluent_kafka.admin import NewTopic

from tests.faust.harness import localized, logged, start_faust, stop, while_running
from tests.support import reference
from tests.support.app import last_estimates, wait_for
from tests.support.events import keyed, seconds

ROOT = Path(__file__).parents[2]
SPEND = {"event": "purchase", "aggregate": "sum", "window": "2s"}
TRUE_EFFECT = 3.0
ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}


@pytest.fixture
def programs(tmp_path):
    """Those of a new environment, resolved from pyproject.toml with no constraints."""
    folder = tmp_path / "venv"
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    install = [folder / "bin" / "pip", "install", "--quiet", "--no-compile", f"{ROOT}[faust]"]
    subprocess.run(install, check=True, timeout=600, env=ENVIRONMENT)
    yield folder / "bin"
    shutil.rmtree(folder)


def everything(app, topic):
    """With times in seconds, as the reference takes them."""
    return [record | {"time": seconds(record["time"])} for record in app.read(topic)]


def estimate(app):
    return last_estimates(app.read("estimates")).get(("coupon", "spend", "ten_off", "aipw"))


def test_the_example_finds_the_truth_through_a_stop_and_a_kill(make_app, programs):
    app = make_app({}, partitions=(1, 1))
    for name in ("app.py", "visitors.py", "liftstream.toml"):
        text = (ROOT / "examples" / "faust" / name).read_text()
        (app.folder / name).write_text(localized(text, app))
    options = {"cwd": app.folder, "env": ENVIRONMENT}
    visitors = subprocess.Popen([programs / "python", "visitors.py"], **options)
    app.workers.append(visitors)
    while_running(visitors, lambda: app.ends(f"{app.name}-pager"))

    def learn(rows):
        faust = start_faust(app, "app", faust=programs / "faust", environment=ENVIRONMENT)
        logged(faust, "Ready")
        goal = (estimate(app) or {"n": 0})["n"] + rows
        while_running(faust, lambda: (estimate(app) or {"n": 0})["n"] >= goal)
        return faust

    stop(learn(1_500))
    learn(1_500).kill()
    faust = learn(4_000)
    visitors.send_signal(signal.SIGINT)
    assert visitors.wait(60) == 0
    # Sent last: in a pause of the outcomes they would rightly hold the windows open.
    app.send(app.outcomes, [b"unreadable"] * 2_000)
    pager = f"{app.name}-pager"
    while_running(
        faust, lambda: any(m.value().startswith(b"rejects:") for m in app.messages(pager))
    )
    visits = {visit["visitor"] for visit in app.read(f"{app.name}-visits")}
    while_running(faust, lambda: {a["unit"] for a in everything(app, app.assignments)} == visits)
    stop(faust)

    # The last visitors found the shop closed. The windows of all before them are complete.
    assignments = everything(app, app.assignments)
    purchases = [m.value() for m in app.messages(app.outcomes) if m.value() != b"unreadable"]
    outcomes = [o | {"time": seconds(o["time"])} for o in map(json.loads, purchases)]
    until = int(outcomes[-1]["time"])
    finish = [programs / "liftstream", "run", "liftstream.toml", "--until", str(until)]
    subprocess.run(finish, check=True, timeout=240, **options)

    expected = reference.rows(assignments, outcomes, {"spend": SPEND}, until)
    assert keyed(app.read("joined")) == expected
    assert sorted(s["unit"] for s in app.read("scores")) == sorted(a["unit"] for a in assignments)
    final = estimate(app)
    assert (final["n"], final["propensity"]) == (len(expected), "logged")
    assert 2 < final["low"] < TRUE_EFFECT < final["high"] < 4

    def coupon_share(ages):
        arms = [a["arm"] for a in assignments[-1_500:] if a["features"]["age"] in ages]
        return arms.count("ten_off") / len(arms)

    assert coupon_share(range(20, 35)) > 0.65 > 0.35 > coupon_share(range(45, 60))


def test_the_manuals_app_assigns_and_hears_of_scores(make_app):
    split = {"coupon": {"split": {"control": 0.2, "ten_off": 0.8}}}
    app = make_app({"metrics": {"spend": SPEND}, "experiments": split})
    code = re.search(r"```python\n(.*?)```", (ROOT / "docs" / "faust.md").read_text(), re.DOTALL)[1]
    (app.folder / "app.py").write_text(localized(code, app))
    visits = f"{app.name}-visits"
    app.admin.create_topics([NewTopic(visits, 1)])[visits].result()
    wait_for(lambda: app.ends(visits))
    app.send(visits, [{"visitor": "u1", "features": {"age": 31}}])
    faust = start_faust(app, "app")
    logged(faust, "scored u1")
    stop(faust)
    (assignment,) = everything(app, app.assignments)
    assert assignment["propensity"] == pytest.approx(split["coupon"]["split"][assignment["arm"]])
