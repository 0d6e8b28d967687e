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
