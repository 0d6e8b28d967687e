"""The conformance checks, for a plugin's own tests. Any test runner will do."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from liftstream.testing.running import CHECKS, Result, results
from liftstream.testing.subject import Subject

__all__ = ["CHECKS", "Result", "check_plugin", "run_checks"]


def run_checks(
    plugin: str | type,
    parameters: Mapping[str, Any] | None = None,
    *,
    skip: Collection[str] = (),
    learner: bool = False,
) -> Iterator[Result]:
    """Checks an estimator or a base learner, given as an installed name or as a class.

    ``learner`` picks the base learner where an estimator has the same name. A plugin or a parameter
    that a worker would refuse at start raises ``InputError``.
    """
    return results(Subject(plugin, parameters or {}, learner), skip)


def check_plugin(
    plugin: str | type,
    parameters: Mapping[str, Any] | None = None,
    *,
    skip: Collection[str] = (),
    learner: bool = False,
) -> None:
    """As ``run_checks``, but raises one ``AssertionError`` that describes every failure."""
    __tracebackhide__ = True  # pytest then shows the caller's line
    done = run_checks(plugin, parameters, skip=skip, learner=learner)
    if failures := [f"{r.check}: {r.claim}\n  {r.failure}" for r in done if r.failure]:
        raise AssertionError("\n".join(["The plugin fails these checks.", *failures]))
