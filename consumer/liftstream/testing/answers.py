"""All that a plugin can be asked, checked for its form and laid out for comparison."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from typing import Any

import numpy as np

from liftstream.learn import guard
from liftstream.packing import pack
from liftstream.plugin import Estimator, Inputs
from liftstream.testing.streams import Step

ASKED_ROWS = 100
ROUNDING = 1e-6
Answers = dict[str, Any]
"""By question, such as "predict for arm 1"."""


class BrokenContractError(Exception):
    """Its message says what a plugin did wrong, and how to mend it."""


def demand(holds: object, otherwise: str) -> None:
    if not holds:
        raise BrokenContractError(otherwise)


def answers(plugin: Estimator, step: Step) -> Answers:
    found = scores(plugin, step.batch.x[:ASKED_ROWS], step.batch.arms)
    for arm in range(1, step.batch.arms):
        with _remedy("Return Estimate() until the rows allow one, and leave unknown bounds out."):
            found[f"effect for arm {arm}"] = np.array(guard.effect(plugin, arm))
        given = plugin.explain(step.columns, arm)
        with _remedy("explain must return an Explanation of text and numbers.", ValueError):
            found[f"explain for arm {arm}"] = pack(guard.explanation(given))
    return found


def scores(plugin: Estimator, x: Inputs, arms: int) -> Answers:
    found: Answers = {}
    for arm in range(1, arms):
        with _remedy(
            "Return one finite number for each row, or from an estimator None until it is ready. "
            "NaN tends to come from 0 / 0, or from a missing value in x.values."
        ):
            # Copied, in case the plugin writes its next answer into the same array.
            uplift = copy(guard.uplift(plugin, x, arm))
            again, error = guard.uplift_with_error(plugin, x, arm)
        question = f"predict for arm {arm}"
        remedy = "Both methods must give the same predictions, each time that they are asked."
        demand_same(
            {question: again}, {question: uplift}, "In predict_with_error", remedy, ROUNDING
        )
        found |= {question: uplift, f"the standard error for arm {arm}": copy(error)}
    return found


@contextmanager
def _remedy(remedy: str, fault: type[Exception] = guard.AnswerError) -> Iterator[None]:
    """For an answer that would make a worker disable the plugin."""
    try:
        yield
    except fault as error:
        raise BrokenContractError(f"{str(error).rstrip('.')}. {remedy}") from error


def demand_same(got: Answers, wanted: Answers, when: str, remedy: str, slack: float = 0) -> None:
    """``slack`` allows for rounding, where the sums may rightly be done in another order."""
    for question, answer in wanted.items():
        other, size = got[question], ""
        if isinstance(answer, np.ndarray) and isinstance(other, np.ndarray):
            differs = ~np.isclose(other, answer, slack, slack, equal_nan=True)
            if is_different := bool(differs.any()):
                size = f", by up to {np.abs(other[differs] - answer[differs]).max():.2g}"
        elif (answer is None) != (other is None):
            is_different, size = True, ": it was None in one case only"
        else:
            is_different = other != answer
        demand(not is_different, f"{when}, {question} differed{size}. {remedy}")
