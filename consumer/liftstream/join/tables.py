"""What the join keeps of assignments and outcomes."""

from typing import Self

import numpy as np

from liftstream.blocks import Assignments, Outcomes
from liftstream.columns import Floats, Hashes, Ints, Labels, Timed, hashes, order_by
from liftstream.features import Features
from liftstream.join.ticks import ticks
from liftstream.mixing import mix
from liftstream.state.index import Keyed
from liftstream.texts import Texts

# What became of a held outcome on its arrival.
ACCEPTED, REPEAT, LATE = 0, 1, 2

_HIGH_HALF = np.uint64(0xFFFF_FFFF_0000_0000)


class Exposures(Keyed):
    """All that is remembered of an assignment once its windows have closed."""

    experiment: Hashes
    content: Hashes  # breaks ties in time. Its high half stands for the arm

    @classmethod
    def empty(cls) -> Self:
        return cls(np.empty(0, np.int64), *(np.empty(0, np.uint64) for _ in range(3)))

    @classmethod
    def of(cls, assignments: Assignments) -> Self:
        # Mixed with the unit, so that ties favour no arm.
        arm = mix(assignments.arm.hashes() ^ assignments.key)
        propensity = np.nan_to_num(assignments.propensity).view(np.uint64)
        rest = mix(assignments.features.digests() + propensity)
        content = (arm & _HIGH_HALF) | (rest & ~_HIGH_HALF)
        return cls(assignments.time, assignments.key, assignments.experiment.hashes(), content)

    def ticks(self) -> Ints:
        return ticks(self.time, self.key)

    def arms(self) -> Hashes:
        return self.content & _HIGH_HALF

    def enrolments(self) -> Hashes:
        """One hash for each unit in each experiment."""
        return self.key ^ mix(self.experiment)

    def identities(self) -> Hashes:
        return mix(mix(self.enrolments() ^ self.content) ^ self.time.view(np.uint64))


class Windows(Timed):
    """Winning assignments whose windows are still open. ``time`` is in ticks."""

    exposure: Exposures
    unit: Texts
    experiment: Labels
    arm: Labels
    propensity: Floats
    features: Features

    @classmethod
    def of(cls, assignments: Assignments, exposures: Exposures) -> Self:
        return cls(
            exposures.ticks(),
            exposures,
            assignments.unit,
            assignments.experiment,
            assignments.arm,
            assignments.propensity,
            assignments.features,
        )


class Displaced(Timed):
    """The open windows that an earlier assignment has since replaced. ``time`` is in ticks."""

    identity: Hashes


class HeldOutcomes(Keyed):
    event: Hashes
    value: Floats
    identity: Hashes  # of the unit, event and id; zero without an id
    fate: Ints

    @classmethod
    def empty(cls) -> Self:
        ints, keys = np.empty(0, np.int64), np.empty(0, np.uint64)
        return cls(ints, keys, keys, np.empty(0), keys, ints)

    @classmethod
    def of(cls, outcomes: Outcomes) -> Self:
        event, has_id = outcomes.event.hashes(), outcomes.id.are_given()
        identity = np.zeros(len(outcomes), np.uint64)
        identity[has_id] = mix(
            mix(outcomes.key ^ event)[has_id] ^ hashes(outcomes.id[has_id].texts())
        )
        fate = np.full(len(outcomes), ACCEPTED)
        return cls(outcomes.time, outcomes.key, event, outcomes.value, identity, fate)

    def in_order(self) -> Self:
        """By unit and time. Ties go by value, so that sums do not depend on arrival."""
        return self[order_by(self.key, self.time, self.value)]
