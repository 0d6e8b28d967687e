"""Runs the checks, and puts whatever goes wrong into words."""

import inspect
import traceback
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

from liftstream.errors import InputError, suggestion
from liftstream.learn import guard
from liftstream.testing import sameness, soundness
from liftstream.testing.answers import BrokenContractError
from liftstream.testing.subject import Subject

Check = Callable[[Subject], None]
CHECKS: dict[str, Check] = {
    "effect": soundness.effect,
    "inputs": sameness.inputs,
    "seeds": sameness.seeds,
    "asking": sameness.asking,
    "restoring": sameness.restoring,
    "scoring-state": sameness.scoring_state,
    "rows": sameness.rows,
    "zero-weights": sameness.zero_weights,
    "missing-values": soundness.missing_values,
    "one-arm": soundness.one_arm,
    "empty-batches": soundness.empty_batches,
    "growth": soundness.growth,
    "bounded": soundness.bounded,
}


class Result(NamedTuple):
    check: str
    claim: str
    failure: str | None
    """What is wrong and how to mend it, or None if the claim holds."""


def results(subject: Subject, skip: Collection[str]) -> Iterator[Result]:
    """One for each check that applies, as soon as it is done."""
    if unknown := sorted(set(skip) - set(CHECKS)):
        raise InputError(f"No check is called {unknown[0]!r}. {suggestion(unknown[0], CHECKS)}")
    first_seen: dict[str, str] = {}
    for name, check in CHECKS.items():
        if name in skip or not _applies(check, subject):
            continue
        failure = _failure(check, subject)
        if failure and first_seen.setdefault(failure, name) != name:
            failure = f"It fails as in {first_seen[failure]!r}."
        yield Result(name, inspect.getdoc(check) or "", failure)


def _applies(check: Check, subject: Subject) -> bool:
    if check is sameness.zero_weights:
        return subject.is_learner
    return subject.predicts or check not in (sameness.scoring_state, sameness.rows)


def _failure(check: Check, subject: Subject) -> str | None:
    try:
        check(subject)
    except BrokenContractError as error:
        return str(error)
    except KeyboardInterrupt:
        raise
    except guard.FAULTS as error:
        remedy = "A worker disables a plugin that raises, so handle this case."
        if "read-only" in str(error):
            remedy = "Every plugin shares the inputs, so work on a copy."
        return f"It raised {error!r} {_place(error, subject)}. {remedy}"
    return None


def _place(error: BaseException, subject: Subject) -> str:
    """The last line that ran in the plugin's own package, or else the last of all."""
    frames = list(traceback.walk_tb(error.__traceback__))
    own = [each for each in frames if _package(each[0].f_globals) == subject.package]
    frame, line = (own or frames)[-1]
    return f"in {frame.f_code.co_name}, at {frame.f_code.co_filename}:{line}"


def _package(namespace: dict[str, object]) -> str:
    return str(namespace.get("__name__")).partition(".")[0]
