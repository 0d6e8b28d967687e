"""The records that liftstream reads and writes."""

from liftstream_schemas.inputs import Assignment, Outcome, Request
from liftstream_schemas.outputs import Alert, Estimate, Explanation, Finding, Joined, Reject, Score

__all__ = [
    "Alert",
    "Assignment",
    "Estimate",
    "Explanation",
    "Finding",
    "Joined",
    "Outcome",
    "Reject",
    "Request",
    "Score",
]
