"""Every built-in passes the conformance checks, and each check catches its fault."""

import pytest

from liftstream.errors import InputError
from liftstream.learn.registry import installed
from liftstream.testing import CHECKS, check_plugin, run_checks
from tests.plugins import broken
from tests.support.app import liftstream

BUILT_INS = [(each.name, {}) for each in installed() if each.distribution == "liftstream"]
FAULTS = [
    ("effect", broken.Backwards, "a mean uplift of -"),
    ("effect", broken.OneModelForAllArms, "arm 2 a mean uplift of"),
    ("effect", broken.Biased, "effect gave 2."),
    ("effect", broken.Overconfident, "missed the true effect"),
    ("effect", broken.Wild, "for a typical row"),
    ("effect", broken.Unbuildable, "KeyError('size') in __init__"),
    ("effect", broken.Mute, "neither predict nor effect"),
    ("effect", broken.Columnar, "shape (100, 1) for 100 rows"),
    ("effect", broken.TwoMinds, "In predict_with_error"),
    ("effect", broken.ExplainsInProse, "must return an Explanation"),
    ("inputs", broken.centres_in_place, "work on a copy"),
    ("inputs", broken.unlocks_its_inputs, "altered batch.y"),
    ("inputs", broken.sorts_the_names, "altered x.names"),
    ("seeds", broken.unseeded, "Draw all chance from the seed"),
    ("seeds", broken.SharesAGenerator, "beside another instance"),
    ("asking", broken.ChangedByPredicting, "Only learn"),
    ("asking", broken.ChangedByItsEffect, "Only learn"),
    ("asking", broken.ChangedByExplaining, "Only learn"),
    ("restoring", broken.hides_state, "leading underscore"),
    ("restoring", broken.keeps_an_object, "cannot be stored: Generator"),
    ("restoring", broken.CountsOnTuples, "stored and restored"),
    ("restoring", broken.ForgetsItsChanges, "stored and restored"),
    ("scoring-state", broken.PublishesNoErrors, "standard error for arm 1 differed"),
    ("rows", broken.CentresWhatItScores, "scored alone"),
    ("zero-weights", broken.IgnoresWeights, "Drop them first"),
    ("missing-values", broken.sums_holes, "It predicted NaN"),
    ("one-arm", broken.needs_both_arms, "ZeroDivisionError"),
    ("empty-batches", broken.needs_a_row, f"in needs_a_row, at {broken.__file__}:"),
    ("empty-batches", broken.NoneUntilTaught, "predicts zeros"),
    ("growth", broken.fixes_its_width, "ValueError"),
    ("growth", broken.fixes_its_arms, "rows of arm 2 and of the control, predict still gave None"),
    ("bounded", broken.hoards, "Its state grew"),
]


@pytest.mark.filterwarnings("error")
@pytest.mark.usefixtures("signing_key")
@pytest.mark.parametrize(
    ("plugin", "parameters"),
    [*BUILT_INS, ("dml", {"features": ["age", "channel"]}), (broken.Sound, {}), (broken.Mean, {})],
)
def test_a_sound_plugin_passes(plugin, parameters):
    check_plugin(plugin, parameters)


@pytest.mark.parametrize(("check", "plugin", "words"), FAULTS)
def test_a_fault_is_caught_and_described(check, plugin, words):
    (result,) = run_checks(plugin, skip=set(CHECKS) - {check})
    assert words in result.failure


def test_every_check_is_shown_to_fail():
    assert {check for check, _, _ in FAULTS} == set(CHECKS)


def test_the_helper_names_each_failure_and_describes_it_once():
    with pytest.raises(AssertionError) as raised:
        check_plugin(broken.Columnar)
    assert str(raised.value).count("shape (100, 1) for 100 rows") == 1
    assert "seeds: The same seed gives the same answers.\n  It fails as in 'effect'." in str(
        raised.value
    )


def test_a_misspelt_name_is_offered_the_nearest():
    with pytest.raises(InputError, match="Did you mean 'spline'"):
        check_plugin("splin")
    with pytest.raises(InputError, match="Did you mean 'bounded'"):
        check_plugin(broken.Sound, skip=["bonded"])


def test_a_learner_is_told_from_an_estimator_of_its_name(install):
    install("aipw", "from tests.plugins.broken import Mean as Plugin", group="learner")
    assert "zero-weights" in [result.check for result in run_checks("aipw", learner=True)]
    assert "zero-weights" not in [result.check for result in run_checks("aipw")]


def test_the_command_takes_parameters():
    arguments = "r-learner", "learner.name=linear", "learner.memory=5000", "--skip", "bounded"
    result = liftstream("plugins", "check", *arguments)
    assert (result.returncode, result.stdout.splitlines()[-1]) == (0, "r-learner passes 11 checks.")


def test_the_command_fails_with_the_plugin(install, tmp_path, monkeypatch, pytestconfig):
    install("mine", "from tests.plugins.broken import needs_a_row as Plugin")
    monkeypatch.setenv("PYTHONPATH", f"{tmp_path}:{pytestconfig.rootpath}", prepend=":")
    result = liftstream("plugins", "check", "mine")
    assert result.returncode == 1
    assert "FAIL empty-batches" in result.stdout
    assert result.stdout.endswith("mine fails 1 of 12 checks.\n")


@pytest.mark.parametrize(
    ("parameter", "words"), [("alpha", "KEY=VALUE"), ("alpha=true", "must be a number")]
)
def test_the_command_refuses_a_bad_parameter(parameter, words):
    result = liftstream("plugins", "check", "aipw", parameter)
    assert result.returncode == 1
    assert words in result.stderr
    assert "Traceback" not in result.stderr
