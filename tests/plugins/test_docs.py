"""The code in the manual runs, and its plugin is found as a stranger's would be."""

import re
import subprocess
import sys
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"
USE = """
import sys
import numpy as np
from liftstream import Model

w = np.arange(1_800) % 2
model = Model("shrunk", prior_weight=450)
model.learn_many(np.empty((1_800, 0)), w, 3.0 * w)
print(Model.from_bytes(model.to_bytes()).predict_one({}))
print("liftstream_plugins.forest" in sys.modules)
"""


def example(page):
    return re.search(r"```python\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)[1]


def test_the_model_example_finds_its_effect(capsys):
    exec(example("python.md"), {})
    assert 0.85 < float(capsys.readouterr().out.split()[-1]) < 1.15


def test_an_outside_plugin_runs_and_unnamed_ones_are_not_imported(tmp_path):
    (tmp_path / "my_package.py").write_text(example("plugins.md"))
    (info := tmp_path / "my_package-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: my-package\nVersion: 1\n")
    points = "[liftstream.estimators]\nshrunk = my_package:Shrunk\nbroken = absent:Thing\n"
    (info / "entry_points.txt").write_text(points)
    printed = subprocess.check_output([sys.executable, "-c", USE], cwd=tmp_path, text=True)
    uplift, forest_imported = printed.split()
    assert abs(float(uplift) - 1.5) < 1e-3  # 1,800 rows weigh 450, as much as the prior
    assert forest_imported == "False"
