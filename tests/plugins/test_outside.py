"""A stranger's package, installed with pip: the example, and the manual's steps."""

import json
import os
import shutil
import site
import subprocess
import sys
import venv
from pathlib import Path

import numpy as np
import pytest

from tests.plugins import manual
from tests.support.app import last_estimates
from tests.support.events import START

EXAMPLE = manual.ROOT / "examples" / "segments"
SOURCES = {path.name: path.read_text() for path in EXAMPLE.iterdir() if path.is_file()}


@pytest.fixture
def shell(tmp_path):
    """Runs commands in a new environment, which sees this one's packages and needs no index."""
    venv.create(home := tmp_path / "venv", symlinks=True)
    (packages,) = home.glob("lib/*/site-packages")
    seen = (f"import site; site.addsitedir({path!r})\n" for path in site.getsitepackages())
    (packages / "outer.pth").write_text("".join(seen))
    for name in ("pip", "pytest", "liftstream"):
        script = Path(sys.executable).with_name(name)
        (home / "bin" / name).write_text(f'#!/bin/sh\nexec "{home}/bin/python" "{script}" "$@"\n')
        (home / "bin" / name).chmod(0o755)
    # pip reads a false PIP_NO_BUILD_ISOLATION as --no-build-isolation.
    offline = {"PIP_NO_INDEX": "1", "PIP_NO_DEPS": "1", "PIP_NO_BUILD_ISOLATION": "0"}
    environment = os.environ | offline | {"PATH": f"{home}/bin:{os.environ['PATH']}"}

    def run(commands, folder):
        options = {"cwd": folder, "env": environment, "capture_output": True, "text": True}
        result = subprocess.run(["sh", "-ec", commands], timeout=240, **options)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    return run


def test_the_example_is_short_and_is_what_the_manual_shows():
    assert sum(text.count("\n") for text in SOURCES.values()) < 60
    assert SOURCES.items() <= manual.files().items()


def test_the_manual_leads_from_an_empty_folder_to_results(shell, tmp_path):
    (folder := tmp_path / "empty").mkdir()
    for name, text in manual.files().items():
        (folder / name).write_text(text)
    printed = shell("".join(manual.commands()), folder)
    assert "segments passes 12 checks." in printed
    assert "1 passed" in printed
    estimates = map(json.loads, (folder / "out" / "estimates.jsonl").read_text().splitlines())
    estimate = last_estimates(estimates)["coupon", "spend", "ten_off", "segments"]
    assert estimate["low"] < 2 < estimate["high"] < 3


def test_the_examples_results_reach_the_output_topics(shell, make_app, tmp_path):
    shell("pip install .", shutil.copytree(EXAMPLE, tmp_path / "segments"))
    app = make_app(
        {
            "estimators": ["segments"],
            "parameters": {"segments": {"feature": "channel"}},
            "metrics": {"spend": {"event": "purchase", "aggregate": "sum", "window": "10s"}},
        }
    )
    rng, assignments, outcomes = np.random.default_rng(0), [], []
    for unit in range(3_000):
        arm, channel = rng.choice(["control", "coupon"]), rng.choice(["web", "app"])
        at, value = {"unit": unit, "time": START + unit}, 4 * (arm == "coupon") * (channel == "app")
        assignments.append(at | {"experiment": "e", "arm": arm, "features": {"channel": channel}})
        outcomes.append(at | {"event": "purchase", "value": value + rng.normal(10)})
    app.send(app.assignments, assignments)
    app.send(app.outcomes, outcomes)

    def run(until):
        worker = app.start("--until", until, command=[tmp_path / "venv" / "bin" / "liftstream"])
        assert worker.wait(120) == 0, worker.log.read_text()

    run(START + 4_000)
    estimate = last_estimates(app.read("estimates"))["e", "spend", "coupon", "segments"]
    assert estimate["n"] == 3_000
    assert 1.5 < estimate["low"] < 2 < estimate["high"] < 2.5

    visit = {"experiment": "e", "arm": "control", "time": START + 5_000}
    visits = [visit | {"unit": name, "features": {"channel": name}} for name in ("web", "app")]
    app.send(app.assignments, visits)
    run(START + 5_000)
    scores = {score["unit"]: score for score in app.read("scores")}
    for unit, uplift in (("web", 0), ("app", 4)):
        assert scores[unit]["estimator"] == "segments"
        assert scores[unit]["uplift"]["coupon"] == pytest.approx(uplift, abs=0.25)
