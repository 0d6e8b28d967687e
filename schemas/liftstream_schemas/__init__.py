"""The records that liftstream reads and writes."""

from liftstream_schemas.inputs import Assignment, Outcome
from liftstream_schemas.outputs import Alert, Estimate, Joined, Reject, Score

__all__ = ["Alert", "Assignment", "Estimate", "Joined", "Outcome", "Reject", "Score"]
