"""Each unit's profiles, for its features as of a time.

A profile is packed and cut into pieces of a fixed width, so that an index can hold it.
"""

from typing import Self

import numpy as np
from msgspec import Struct, msgpack
from xxhash import xxh3_64_intdigest

from liftstream.blocks import Profiles
from liftstream.columns import Bools, Hashes, Ints, ranges, run_starts
from liftstream.features import Features, Value
from liftstream.join.aggregation import same_unit
from liftstream.mixing import mix
from liftstream.state.index import Index, Keyed
from liftstream.state.store import Store

PIECE_WORDS = 12
SWEEP_PIECES = 100_000

_decode = msgpack.Decoder(dict[str, Value]).decode


class Pieces(Keyed):
    digest: Hashes  # of the whole profile. It breaks ties in time
    remaining: Ints  # the profile's bytes from this piece on
    words: Hashes  # PIECE_WORDS a row

    @classmethod
    def empty(cls) -> Self:
        ints, keys = np.empty(0, np.int64), np.empty(0, np.uint64)
        return cls(ints, keys, keys, ints, np.empty((0, PIECE_WORDS), np.uint64))

    @classmethod
    def of(cls, profiles: Profiles) -> tuple[Self, Ints]:
        """With the row of the profile that each belongs to."""
        width, packed = 8 * PIECE_WORDS, list(map(msgpack.encode, profiles.features.dicts()))
        sizes = np.fromiter(map(len, packed), np.int64, len(packed))
        counts = -(-sizes // width)
        padded = b"".join(data + bytes(-len(data) % width) for data in packed)
        owner = np.repeat(np.arange(len(packed)), counts)
        pieces = cls(
            profiles.time[owner],
            profiles.key[owner],
            np.fromiter(map(xxh3_64_intdigest, packed), np.uint64, len(packed))[owner],
            sizes[owner] - width * ranges(0 * counts, counts),
            np.frombuffer(padded, np.uint64).reshape(-1, PIECE_WORDS),
        )
        return pieces, owner

    def identities(self) -> Hashes:
        return mix(mix(self.key ^ self.digest) ^ self.time.view(np.uint64))

    def in_order(self) -> Self:
        return self[np.lexsort((-self.remaining, self.digest, self.time, self.key))]

    def as_of(self, keys: Hashes, times: Ints) -> Ints:
        """For each unit, the first piece of its latest profile before the time, or -1. The pieces
        must be in order."""
        starts = np.flatnonzero(run_starts(self.key, self.time, self.digest))
        unit, profile = same_unit(keys, self.key[starts])
        earlier = self.time[starts[profile]] < times[unit]
        found = np.full(len(keys), -1)
        np.maximum.at(found, unit[earlier], starts[profile[earlier]])
        return found

    def digests_as_of(self, keys: Hashes, times: Ints) -> Hashes:
        return np.append(self.digest, np.uint64(0)).take(self.as_of(keys, times))


class Upkeep(Struct):
    added: int = 0  # pieces, in all
    sweep_at: int = 0
    swept: int | None = None


class ProfileBook:
    def __init__(self, store: Store, upkeep: Upkeep) -> None:
        self._index = Index(
            store, "profiles", Pieces.empty(), lambda rows: np.ones(len(rows), np.bool_)
        )
        self._upkeep = upkeep

    def of(self, keys: Hashes) -> Pieces:
        return self._index.find(keys).in_order()

    def add(self, pieces: Pieces) -> None:
        self._index.add(pieces)
        self._upkeep.added += len(pieces)

    def complete(self, features: Features, keys: Hashes, times: Ints) -> Features:
        """Adds the features of each unit's latest earlier profile that it does not have itself."""
        if not self._upkeep.added or not (pieces := self.of(keys)):
            return features
        found, data = pieces.as_of(keys, times), pieces.words.tobytes()
        places = zip(
            (found * 8 * PIECE_WORDS).tolist(), pieces.remaining[found].tolist(), strict=True
        )
        rows = [_decode(data[start : start + size]) if start >= 0 else {} for start, size in places]
        return features.over(Features.of(rows))

    def tidy(self, horizon: int, rows: int) -> None:
        """Drops the profiles that a later one from before the horizon has replaced. It looks each
        time half as many pieces have come as it holds, so that costs a constant a piece."""
        upkeep = self._upkeep

        def is_needed(pieces: Pieces) -> Bools:
            known = self.of(pieces.key)
            current = known.as_of(pieces.key, np.full(len(pieces), horizon))
            needed: Bools = (current < 0) | (pieces.time >= known.time.take(current, mode="wrap"))
            return needed

        if upkeep.swept is None and upkeep.added >= max(upkeep.sweep_at, SWEEP_PIECES):
            upkeep.swept = 0
        if upkeep.swept is not None:
            upkeep.swept = self._index.sweep(upkeep.swept, rows, is_needed)
            upkeep.sweep_at = upkeep.added + max(len(self._index) // 2, SWEEP_PIECES)
