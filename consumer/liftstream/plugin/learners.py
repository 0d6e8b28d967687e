"""Lets an estimator build on any installed base learner."""

from collections.abc import Mapping
from typing import Any

from liftstream.plugin.roles import Learner

LearnerChoice = str | Mapping[str, Any]
"""A base learner's name, or a table of its ``name`` and its parameters."""


def learner(choice: LearnerChoice, seed: int) -> Learner:
    """A new base learner, by the name of its entry point."""
    from liftstream.learn import registry  # which imports this package

    return registry.learner(choice, seed)
