"""The records that liftstream reads and writes."""

from liftstream_schemas.evaluations import Evaluation
from liftstream_schemas.inputs import Assignment, Outcome, Profile, Request
from liftstream_schemas.outputs import (
    Alert,
    Answer,
    Estimate,
    Explanation,
    Finding,
    Joined,
    Reject,
    Score,
)

__all__ = [
    "Alert",
    "Answer",
    "Assignment",
    "Estimate",
    "Evaluation",
    "Explanation",
    "Finding",
    "Joined",
    "Outcome",
    "Profile",
    "Reject",
    "Request",
    "Score",
]

RECORDS = [
    Assignment,
    Outcome,
    Profile,
    Request,
    Joined,
    Score,
    Estimate,
    Evaluation,
    Alert,
    Reject,
]
"""Those that stand alone as messages."""
