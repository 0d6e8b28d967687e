import pytest
from msgspec.structs import replace

from liftstream.view.figures import amount
from liftstream.view.sentences import caveats, say
from liftstream_schemas import Alert, Estimate
from liftstream_schemas.outputs import Recent

GAIN = Estimate(
    *("e", "spend", "coupon", "none", "aipw", 5_000, 1.5, 0.2, 0.9, 2.1),
    *("logged", "passed", False, "2026-03-02T00:00:00Z"),
)
LOSS = Recent("2026-03-01T10:00:00Z", 800, -2.0, 0.3, -3.0, -1.0, *[None] * 5)


def alert(kind, arm=None):
    return Alert("1", kind, "e", None, None, "", arm)


@pytest.mark.parametrize(
    ("changes", "verdict", "sentence"),
    [
        ({}, "raises", "coupon raises spend by 1.50 (95% interval 0.900 to 2.10)."),
        (
            {"estimate": -1.5, "low": -2.1, "high": -0.9, "relative": -0.1, "relative_low": -0.2},
            "lowers",
            "coupon lowers spend by 1.50 (95% interval 0.900 to 2.10), "
            "a relative change of -10.0%.",
        ),
        (
            {"low": -0.1},
            "unclear",
            "coupon has no clear effect on spend so far (95% interval -0.100 to +2.10).",
        ),
        (
            {"low": None, "high": None},
            "too early",
            "It is too early to say whether coupon changes spend: "
            "5,000 units give no valid interval.",
        ),
        (
            {"conditional": True},
            "raises",
            "coupon raises spend, among the units that have one, by 1.50 "
            "(95% interval 0.900 to 2.10).",
        ),
        (
            {"recent": LOSS},
            "lowers",
            "The effect of coupon has changed: since 2026-03-01 10:00 UTC it lowers spend by 2.00 "
            "(95% interval 1.00 to 3.00); over all 5,000 units it averages +1.50.",
        ),
    ],
)
def test_the_sentence_says_what_the_interval_allows(changes, verdict, sentence):
    assert say(replace(GAIN, **changes), False, [])[:2] == (verdict, sentence)


def test_a_rate_moves_by_percentage_points():
    estimate = replace(GAIN, estimate=0.015, low=0.009, high=0.021)
    assert "by 1.50 percentage points (95% interval 0.900 to" in say(estimate, True, []).sentence


def test_an_old_verdict_does_not_outlive_a_change():
    saying = say(replace(GAIN, recent=replace(LOSS, low=None, high=None)), False, [])
    assert (saying.verdict, saying.effect) == ("too early", None)


@pytest.mark.parametrize(("split", "alerts"), [("failed", []), ("passed", [alert("sample_ratio")])])
def test_a_broken_split_gives_no_number(split, alerts):
    saying = say(replace(GAIN, sample_ratio=split), False, alerts)
    assert (saying.verdict, saying.effect) == ("do not trust", None)
    assert not any(map(str.isdigit, saying.sentence))


def test_waiting_is_not_promised_to_mend_arms_that_cannot_be_compared():
    withheld = replace(GAIN, estimate=None, low=None, high=None)
    assert say(withheld, False, [alert("overlap", "coupon")]).verdict == "cannot tell"
    assert say(withheld, False, [alert("overlap", "another")]).verdict == "too early"


def test_what_a_result_rests_on_is_said_only_where_it_does():
    assert not list(caveats([GAIN], [alert("baseline_drift")]))
    doubtful = replace(GAIN, propensity="learned", conditional=True)
    learned, conditional, unmatched = caveats([doubtful], [alert("unmatched_outcomes")])
    assert "nothing unrecorded chose the arm" in learned
    assert "without an outcome are left out" in conditional
    assert "count as zeros" in unmatched


@pytest.mark.parametrize(
    ("value", "text"),
    [(4e-5, "0.0000400"), (3e-9, "3.00e-09"), (9.996, "10.0"), (12345.6, "12,346"), (-0.0, "0")],
)
def test_no_number_is_rounded_to_a_zero(value, text):
    assert amount(value) == text
