"""A one-to-one scramble, for combining hashes. Stored state depends on it, so it never changes."""

import numpy as np
from numba import njit

from liftstream.columns import Hashes


@njit(cache=True, inline="always")
def scrambled(value: np.uint64) -> np.uint64:
    """The SplitMix64 finalizer."""
    value = (value ^ (value >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ (value >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return value ^ (value >> np.uint64(31))


def mix(values: Hashes) -> Hashes:
    mixed = np.array(values, np.uint64)
    _mix(mixed)
    return mixed


@njit(cache=True)
def _mix(values: Hashes) -> None:
    for at in range(len(values)):
        values[at] = scrambled(values[at])
