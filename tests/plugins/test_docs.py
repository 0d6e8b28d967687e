"""The code in the manual runs."""

import re
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"


def example(page):
    return re.search(r"```python\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)[1]


def test_the_model_example_finds_its_effect(capsys):
    exec(example("python.md"), {})
    assert 0.85 < float(capsys.readouterr().out.split()[-1]) < 1.15
