"""EconML's batch forest. Prints its trial, since it runs in an environment of its own."""

import json
import sys

from econml.dml import CausalForestDML
from lightgbm import LGBMClassifier, LGBMRegressor

from benchmarks.trial import TEST, stream, trial

rows = int(sys.argv[1])
x, w, y, _ = stream(rows)
boosting = {"n_jobs": 1, "verbose": -1, "num_leaves": 8}  # threads only add to the CPU time
forest = CausalForestDML(
    model_y=LGBMRegressor(**boosting),
    model_t=LGBMClassifier(**boosting),
    discrete_treatment=True,
    n_estimators=100,
    min_samples_leaf=80,
    n_jobs=1,
    random_state=0,
)
print(json.dumps(trial(rows, lambda: forest.fit(y, w, X=x), lambda: forest.effect(TEST.x))))
