"""The plugin contract: all that an estimator or a base learner needs to import."""

from liftstream.columns import Bools, Bytes, Floats, Ints
from liftstream.errors import InputError
from liftstream.learn.registry import learner
from liftstream.plugin.batch import Batch, Contrast, Inputs
from liftstream.plugin.intervals import confidence_sequence
from liftstream.plugin.lifting import PerTreatment
from liftstream.plugin.roles import Estimate, Estimator, Learner, State, require

__all__ = [
    "Batch",
    "Bools",
    "Bytes",
    "Contrast",
    "Estimate",
    "Estimator",
    "Floats",
    "InputError",
    "Inputs",
    "Ints",
    "Learner",
    "PerTreatment",
    "State",
    "confidence_sequence",
    "learner",
    "require",
]
