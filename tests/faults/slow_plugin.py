"""An estimator that stalls once each time a file appears."""

import os
import time
from pathlib import Path

from liftstream.plugin import Estimate, Estimator


class Slow(Estimator):
    def learn(self, batch):
        flag = Path(os.environ.get("SLOW_FLAG", "no such file"))
        if flag.exists():
            seconds = float(flag.read_text())
            flag.unlink(missing_ok=True)
            with flag.with_suffix(".log").open("a") as log:
                log.write("stalled\n")
            time.sleep(seconds)

    def effect(self, arm):
        return Estimate()


def install(folder):
    """Makes it an entry point for programs that have this folder on their path."""
    record = folder / "slow-1.dist-info"
    record.mkdir(parents=True)
    (record / "METADATA").write_text("Metadata-Version: 2.1\nName: slow\nVersion: 1\n")
    (record / "entry_points.txt").write_text(f"[liftstream.estimators]\nslow = {__name__}:Slow\n")
