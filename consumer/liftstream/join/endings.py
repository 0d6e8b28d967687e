"""Experiments with a configured ``end``: they take no later unit, and in time free their state."""

import numpy as np
from msgspec import Struct, field

from liftstream.columns import Bools, hashes
from liftstream.config import Config
from liftstream.errors import StateError
from liftstream.join.tables import Exposures
from liftstream.times import format_time


class Endings(Struct):
    ends: dict[str, int] = field(default_factory=dict)
    passed: set[str] = field(default_factory=set)  # whose end has had an effect, and is now fixed
    freed: set[str] = field(default_factory=set)
    swept: int | None = None  # how far the removal of freed exposures has come

    def configure(self, config: Config) -> None:
        for name in self.passed & config.experiments.keys():
            if config.experiments[name].end != self.ends[name]:
                raise StateError(
                    f"experiments.{name}.end: the experiment has ended at "
                    f"{format_time(self.ends[name])}, and later units were left out. "
                    "Put that end back, and run a new experiment under another name."
                )
        self.ends = {name: self.ends[name] for name in self.passed} | {
            name: int(settings.end)
            for name, settings in config.experiments.items()
            if settings.end is not None
        }

    def in_time(self, exposures: Exposures) -> Bools:
        """Marks those from before their experiment's end."""
        kept = np.ones(len(exposures), np.bool_)
        for name, end in self.ends.items():
            after = (exposures.experiment == hashes([name])) & (exposures.time >= end)
            if after.any():
                self.passed.add(name)
                kept &= ~after
        return kept

    def remembered(self, exposures: Exposures) -> Bools:
        return ~np.isin(exposures.experiment, hashes(list(self.freed)))

    def due(self, time: int) -> set[str]:
        """The experiments that had ended by this time and still hold state."""
        return {name for name, end in self.ends.items() if end <= time} - self.freed

    def free(self, names: set[str]) -> None:
        self.passed |= names
        self.freed |= names
        self.swept = 0
