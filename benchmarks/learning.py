"""`liftstream.Model` beside OnlineCML, River and EconML, in CPU time, on the same rows.

python -m benchmarks.learning [--rows N] [--only NAME ...]
"""

import argparse
import json
import subprocess
from functools import partial

from benchmarks.environments import ROOT, python_with
from benchmarks.peers.onlinecml_forest import onlinecml_forest
from benchmarks.peers.river_uplift import RiverUplift
from benchmarks.trial import Trial, in_batches, one_by_one
from liftstream import Model

WARM_UP_ROWS = 20_000
BASELINE = "onlinecml"

forest = partial(Model, "forest", n_trees=20)


def ours(make, feed, rows: int) -> Trial:
    feed(make(), min(rows, WARM_UP_ROWS))  # loads the kernels
    return feed(make(), rows)


def econml(rows: int) -> Trial:
    python = python_with("econml==0.17.1", "lightgbm==4.7.0")
    command = [python, "-m", "benchmarks.peers.econml_forest", str(rows)]
    return Trial(*json.loads(subprocess.check_output(command, cwd=ROOT)))


PEERS = {  # each with its share of the rows
    BASELINE: (lambda rows: one_by_one(onlinecml_forest(), rows), 0.005),
    "river": (lambda rows: one_by_one(RiverUplift(), rows), 0.1),
    "econml": (econml, 0.02),
}
LEARNERS = PEERS | {
    "forest-many": (partial(ours, forest, in_batches), 1),
    "auto-many": (partial(ours, Model, in_batches), 1),
    "forest-one": (partial(ours, forest, one_by_one), 0.2),
    "auto-one": (partial(ours, Model, one_by_one), 0.2),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=1_000_000, help="slow learners get a share")
    parser.add_argument("--only", nargs="+", choices=LEARNERS, default=LEARNERS)
    options = parser.parse_args()
    titles = ("rows", "rows/CPU s", f"/ {BASELINE}", "predict us", "error", "auto's error")
    print(" " * 16 + "".join(f"{title:>14}" for title in titles))
    trials = {}
    for name, (run, share) in LEARNERS.items():
        if name in options.only:
            rows, rate, prediction, error = trials[name] = run(round(options.rows * share))
            ratio = f"{rate / trials[BASELINE].rate:,.1f}" if BASELINE in trials else ""
            # Errors fall with rows, so a peer's is shown beside ours on as many.
            ours_too = f"{in_batches(Model(), rows).error:.3f}" if name in PEERS else ""
            figures = f"{rows:14,}{rate:14,.0f}{ratio:>14}{prediction:14.2f}{error:14.3f}"
            print(f"{name:16}{figures}{ours_too:>14}", flush=True)


if __name__ == "__main__":
    main()
