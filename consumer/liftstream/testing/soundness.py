"""Checks that a plugin finds what is plain, survives what is awkward, and stays small."""

import numpy as np

from liftstream.learn import guard
from liftstream.plugin import Estimate, Estimator, Floats
from liftstream.testing import streams
from liftstream.testing.answers import BrokenContractError, answers, demand
from liftstream.testing.streams import EFFECTS, SPREAD, Step, Stream
from liftstream.testing.subject import Subject, packed, teach

TOLERANCE = 0.3
"""Ten standard errors of the mean doubly robust score, and three of plain weighting."""
BYTES_A_ROW = 0.1
MAX_BYTES = 64_000_000
_SIGNS = "Uplift is the outcome under the arm less that under the control, for each arm apart."


def effect(subject: Subject) -> None:
    """A plain effect is recovered."""
    plugin = subject.new()
    demand(
        plugin.predicts() or plugin.reports_effects(),
        "It defines neither predict nor effect, so it has nothing to say. Define one or both.",
    )
    for step in streams.trial():
        teach(plugin, step)
    _demand_results(subject, plugin, step)
    for arm in _treatments(subject, step):
        if (uplift := guard.uplift(plugin, step.batch.x, arm)) is not None:
            _demand_near_uplift(uplift, step.uplift[:, arm], arm)
        if plugin.reports_effects():
            _demand_near_effect(plugin.effect(arm), arm)


def _demand_near_uplift(uplift: Floats, truth: Floats, arm: int) -> None:
    demand(
        abs(uplift.mean() - truth.mean()) < TOLERANCE,
        f"In a randomized trial, predict gave arm {arm} a mean uplift of {uplift.mean():.3g}, "
        f"where the truth is {truth.mean():.3g}. {_SIGNS}",
    )
    error = np.sqrt(np.mean((uplift - truth) ** 2))
    demand(
        error < SPREAD + TOLERANCE,
        f"In a randomized trial, predict was off by {error:.3g} for a typical row of arm {arm}. "
        f"One number for everyone is off by {SPREAD}. Check that rows and columns keep their "
        "order, or fit less freely.",
    )


def _demand_near_effect(found: Estimate, arm: int) -> None:
    truth = EFFECTS[arm]
    demand(
        abs(found.estimate - truth) < TOLERANCE,
        f"In a randomized trial, effect gave {found.estimate:.3g} for arm {arm}, where the truth "
        f"is {truth:g}. {_SIGNS}",
    )
    demand(
        found.low <= truth <= found.high,
        f"In a randomized trial, the interval of arm {arm}, {found.low:.4g} to {found.high:.4g}, "
        f"missed the true effect of {truth:g}. confidence_sequence gives a valid half-width.",
    )


def missing_values(subject: Subject) -> None:
    """Missing values are survived: NaN in x.values and 0 in x.bins, in any or all rows."""
    _survive(subject, streams.with_holes)


def one_arm(subject: Subject) -> None:
    """Batches of one arm are survived, in which a propensity and every weight may be 0."""
    _survive(subject, streams.one_armed)


def empty_batches(subject: Subject) -> None:
    """Batches of no rows and of one row are survived."""
    _survive(subject, streams.with_empty_batches)


def growth(subject: Subject) -> None:
    """New arms, columns and levels are survived, and so are questions before they are learned."""
    _survive(subject, streams.growing)


def _survive(subject: Subject, stream: Stream) -> None:
    plugin = subject.new()
    for step in stream():
        answers(plugin, step)
        teach(plugin, step)
        answers(plugin, step)
    _demand_results(subject, plugin, step)


def _demand_results(subject: Subject, plugin: Estimator, step: Step) -> None:
    found = answers(plugin, step)
    for arm in _treatments(subject, step):
        demand(
            not plugin.predicts() or found[f"predict for arm {arm}"] is not None,
            f"After hundreds of rows of arm {arm} and of the control, predict still gave None. "
            "Learn every treatment in range(1, batch.arms), which may grow.",
        )
        demand(
            not plugin.reports_effects() or np.isfinite(plugin.effect(arm).estimate),
            f"After hundreds of rows of arm {arm} and of the control, effect still gave NaN. Learn "
            "every treatment in range(1, batch.arms), and let no NaN or 0 / 0 into a running sum.",
        )


def _treatments(subject: Subject, step: Step) -> range:
    return range(1, 2 if subject.is_learner else step.batch.arms)


def bounded(subject: Subject) -> None:
    """Its state stops growing."""
    plugin, rows, size = subject.new(), 0, 0
    for doubling in streams.doublings():
        earlier_rows, earlier_size = rows, size
        for step in doubling:
            teach(plugin, step)
            rows += len(step.batch)
        size = len(packed(plugin.state()))
        if earlier_rows and size - earlier_size < BYTES_A_ROW * (rows - earlier_rows):
            return
        if size > MAX_BYTES:
            break
    raise BrokenContractError(
        f"Its state grew from {earlier_size:,} bytes at {earlier_rows:,} rows to {size:,} at "
        f"{rows:,}, and a stream has no end. Keep sums or a sample of fixed size, or limit how "
        "far the model may grow."
    )
