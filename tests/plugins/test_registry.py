"""What is refused at start, and in which words."""

import sys

import numpy as np
import pytest

from liftstream.errors import InputError, NotInstalledError, PluginImportError
from liftstream.learn import registry
from liftstream.plugin import VERSION

SOUND = """
from typing import Literal
from liftstream.plugin import Estimator

class Plugin(Estimator):
    def learn(self, batch): ...
"""
TYPED = f"""{SOUND}
    def __init__(self, seed, size: int, rate=0.5, *, mode: Literal["a", "b"] = "a",
                 names: tuple[str, ...] = (), limit: float | None = None, free=None):
        self.given = size, rate, names, limit, free
"""


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("import absent_module", "failed to import: ModuleNotFoundError"),
        ("raise SystemExit(3)", "failed to import: SystemExit"),
        ("from liftstream.plugin import Novelty", "may need a newer plugin contract"),
        (f"{SOUND}    contract = {VERSION + 1}", f"needs version {VERSION + 1} of the plugin"),
        (f"{SOUND}    contract = '1'", "must be a whole number"),
        ("class Plugin: ...", "must be a subclass of liftstream.plugin.Estimator"),
        ("def Plugin(seed): ...", "must be a subclass"),
        ("from liftstream.plugin import PerTreatment as Plugin", "must define new_comparison"),
        (f"{SOUND}    def __init__(self): ...", "must take a seed first"),
        (f"{SOUND}    def __init__(self, size=10): ...", "must take a seed first"),
        (f"{SOUND}    def __init__(self, size, seed): ...", "must take a seed first"),
    ],
)
def test_a_plugin_that_cannot_run_is_refused_by_name_and_still_listed(install, source, words):
    install("mine", source)
    with pytest.raises(PluginImportError, match=f"The estimator 'mine' .*{words}"):
        registry.estimator("mine", 0, {})
    assert words in next(each.summary for each in registry.installed() if each.name == "mine")


def test_an_unknown_name_is_offered_the_nearest():
    with pytest.raises(NotInstalledError, match="Did you mean 'forest'"):
        registry.estimator("forrest", 0, {})


def test_an_estimator_is_no_learner(install):
    install("mine", SOUND, group="learner")
    with pytest.raises(PluginImportError, match=r"subclass of liftstream\.plugin\.Learner"):
        registry.learner("mine", 0)


def test_a_package_cannot_take_the_place_of_another(install):
    install("aipw", SOUND, package="stranger")
    with pytest.raises(PluginImportError, match="'aipw' is offered by liftstream and stranger"):
        registry.estimator("aipw", 0, {})


@pytest.mark.parametrize(
    ("parameters", "words"),
    [
        ({}, "needs the parameter 'size'"),
        ({"size": True}, "'size' .* must be a whole number: True"),
        ({"size": 1.5}, "must be a whole number"),
        ({"size": 1, "rate": False}, "'rate' .* must be a number"),
        ({"size": 1, "rate": "0.5"}, "must be a number"),
        ({"size": 1, "mode": "c"}, "'mode' .* does not fit"),
        ({"size": 1, "names": "age"}, "'names' .* does not fit"),
        ({"size": 1, "names": [1]}, "'names' .* does not fit"),
        ({"size": 1, "limit": "none"}, "'limit' .* does not fit"),
        ({"size": 1, "rat": 1}, "no parameter 'rat'. Did you mean 'rate'"),
        ({"size": 1, "seed": 1}, "no parameter 'seed'"),
    ],
)
@pytest.mark.parametrize("header", ["", "from __future__ import annotations"])
def test_parameters_are_checked_by_name_and_type(install, header, parameters, words):
    install("mine", header + TYPED)
    with pytest.raises(InputError, match=words):
        registry.estimator("mine", 0, parameters)


def test_parameters_arrive_as_their_types(install):
    install("mine", TYPED)
    parameters = {"size": np.int64(3), "rate": 1, "names": ["a"], "limit": None, "free": {"a": 1}}
    given = registry.estimator("mine", 0, parameters).given
    assert repr(given) == "(3, 1.0, ('a',), None, {'a': 1})"


def test_keywords_pass_through_and_their_refusal_is_worded(install):
    source = f"""{SOUND}
    def __init__(self, seed, size: "Unimported" = 1, **others):
        self.made = complex(**others)
"""
    install("mine", source)
    assert registry.estimator("mine", 0, {"imag": 2}).made == 2j
    with pytest.raises(InputError, match="'mine' refused 'image'"):
        registry.estimator("mine", 0, {"image": 2})
    with pytest.raises(InputError, match="must be a whole number"):
        registry.estimator("mine", 0, {"size": "big"})


def test_only_the_plugin_that_is_named_is_imported(install):
    install("mine", SOUND)
    install("other", SOUND)
    before = set(sys.modules)
    named = type(registry.estimator("mine", 0, {})).__module__
    assert set(sys.modules) - before == {named}
