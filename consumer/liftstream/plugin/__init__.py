"""The plugin contract: all that an estimator or a base learner needs to import."""

from liftstream.columns import Bools, Bytes, Floats, Ints
from liftstream.errors import InputError
from liftstream.plugin.batch import Batch, Contrast, Inputs, Pair
from liftstream.plugin.comparison import Comparison
from liftstream.plugin.explaining import Column, finding, importance
from liftstream.plugin.intervals import confidence_sequence
from liftstream.plugin.learners import LearnerChoice, learner
from liftstream.plugin.lifting import PerTreatment
from liftstream.plugin.moments import EVENTS, half_width, row_skew, settled, skew
from liftstream.plugin.river_style import SignedModel, as_dicts
from liftstream.plugin.roles import Estimate, Estimator, Learner, State, require
from liftstream.plugin.row_by_row import RowByRow, RowModel
from liftstream.plugin.signing import Signer
from liftstream.plugin.wording import rule
from liftstream_schemas.outputs import Explanation, Finding

VERSION = 1
"""Grows when the contract gains something. A plugin names the one it needs as ``contract``."""

__all__ = [
    "EVENTS",
    "VERSION",
    "Batch",
    "Bools",
    "Bytes",
    "Column",
    "Comparison",
    "Contrast",
    "Estimate",
    "Estimator",
    "Explanation",
    "Finding",
    "Floats",
    "InputError",
    "Inputs",
    "Ints",
    "Learner",
    "LearnerChoice",
    "Pair",
    "PerTreatment",
    "RowByRow",
    "RowModel",
    "SignedModel",
    "Signer",
    "State",
    "as_dicts",
    "confidence_sequence",
    "finding",
    "half_width",
    "importance",
    "learner",
    "require",
    "row_skew",
    "rule",
    "settled",
    "skew",
]
