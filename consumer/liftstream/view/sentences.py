"""Says in plain words what an arm does, and what that rests on. It never claims more than that."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from liftstream.status import Band
from liftstream.view.figures import amount, effect, moment
from liftstream.view.model import Verdict
from liftstream_schemas import Alert, Estimate
from liftstream_schemas.outputs import Recent

_DOUBTS = {
    "overlap": "The arms' units have not always been comparable, so results may not hold for all.",
    "attrition": "The arms lose different shares of their outcomes, so results may be biased.",
    "crossover": "Some units were later given another arm, which blurs the arms' differences.",
    "late_outcomes": "Some outcomes came too late to be counted, so results may be biased.",
    "unmatched_outcomes": "Outcomes have failed to match their units, whose rows count as zeros.",
}


class Saying(NamedTuple):
    verdict: Verdict
    sentence: str
    effect: Band | None


def say(estimate: Estimate, is_rate: bool, alerts: Sequence[Alert]) -> Saying:
    """``alerts`` are those that concern the estimate's experiment and metric."""
    arm, metric = estimate.arm, estimate.metric
    # An alert may be newer than the estimate, since the split is checked before windows close.
    if estimate.sample_ratio == "failed" or any(each.kind == "sample_ratio" for each in alerts):
        sentence = (
            f"Do not trust what {arm} seems to do to {metric}: the arms' sizes contradict their "
            "planned shares or logged propensities."
        )
        return Saying("do not trust", sentence, None)
    subject = f"{metric}, among the units that have one," if estimate.conditional else metric
    if recent := estimate.recent:
        return _say_changed(estimate, recent, subject, is_rate)
    if found := _finding(estimate, subject, is_rate):
        return found._replace(sentence=f"{arm} {found.sentence}.")
    if any(each.kind == "overlap" and each.arm == arm for each in alerts):
        sentence = (
            f"The data cannot tell whether {arm} changes {metric}: too few of its units are "
            f"comparable with those of {estimate.control}."
        )
        return Saying("cannot tell", sentence, None)
    sentence = (
        f"It is too early to say whether {arm} changes {metric}: {estimate.n:,} "
        f"{'unit gives' if estimate.n == 1 else 'units give'} no valid interval."
    )
    return Saying("too early", sentence, None)


def say_unestimated(arm: str, metric: str) -> Saying:
    sentence = (
        f"No working estimator reports the average effect of {arm} on {metric}. Add aipw to the "
        "estimators, or mend the one that failed."
    )
    return Saying("cannot tell", sentence, None)


def caveats(estimates: Sequence[Estimate], alerts: Sequence[Alert]) -> Iterator[str]:
    if any(each.propensity == "learned" for each in estimates):
        yield (
            "The propensities are learned from the features, so the results assume that "
            "nothing unrecorded chose the arm."
        )
    if any(each.conditional for each in estimates):
        yield (
            "Units without an outcome are left out. If an arm changes who has one, its result "
            "is not its effect."
        )
    for label, missed in {each.estimator: each.missed for each in estimates if each.missed}.items():
        yield f"The estimator {label} began late or was out for a time, and lacks {missed:,} units."
    kinds = {alert.kind for alert in alerts}
    yield from (doubt for kind, doubt in _DOUBTS.items() if kind in kinds)


def _say_changed(estimate: Estimate, recent: Recent, subject: str, is_rate: bool) -> Saying:
    since = f"since {moment(recent.since)}" if recent.since else f"in the last {recent.n:,} units"
    found = _finding(recent, subject, is_rate) or Saying(
        "too early", f"has had too few units to say what it does to {estimate.metric}", None
    )
    sentence = f"The effect of {estimate.arm} has changed: {since} it {found.sentence}"
    if estimate.low is not None:
        overall = effect(estimate.estimate, is_rate) + (" points" if is_rate else "")
        sentence += f"; over all {estimate.n - estimate.missed:,} units it averages {overall}"
    return found._replace(sentence=f"{sentence}.")


def _finding(figures: Estimate | Recent, subject: str, is_rate: bool) -> Saying | None:
    """A predicate, if there is an interval."""
    size, low, high = figures.estimate, figures.low, figures.high
    if size is None or low is None or high is None:
        return None
    band, unit = Band(size, low, high), " percentage points" if is_rate else ""
    named = f"{100 * figures.level:g}% interval"
    if low <= 0 <= high:
        interval = f"{named} {effect(low, is_rate)} to {effect(high, is_rate)}{unit}"
        return Saying("unclear", f"has no clear effect on {subject} so far ({interval})", band)
    verdict: Verdict = "raises" if low > 0 else "lowers"
    least, most = (effect(end, is_rate, signed=False) for end in sorted([abs(low), abs(high)]))
    by = f"{effect(abs(size), is_rate, signed=False)}{unit} ({named} {least} to {most})"
    if figures.relative is not None and figures.relative_low is not None:
        by += f", a relative change of {amount(100 * figures.relative, signed=True)}%"
    return Saying(verdict, f"{verdict} {subject} by {by}", band)
