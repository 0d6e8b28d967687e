import numpy as np
import pytest

from liftstream.plugin import Column
from liftstream.plugin.wording import rule

BINS = np.arange(256)
AGE = Column("age", np.concatenate([[-np.inf, 18, 30, 65], np.full(252, np.inf)]), None)


@pytest.mark.parametrize(
    ("admitted", "words"),
    [
        ((BINS == 0) | (BINS > 3), "age is missing"),
        (BINS > 0, "age is present"),
        (BINS > 2, "age >= 65"),
        (BINS == 2, "30 <= age < 65"),
        (BINS < 2, "(age < 30 or missing)"),
    ],
)
def test_a_rule_speaks_only_of_the_bins_that_a_feature_has(admitted, words):
    assert rule([AGE], {0: admitted}) == words
