"""Reading a stretch again under a mended recipe, without doing anything twice."""

from typing import NamedTuple, Self

import numpy as np

from liftstream.blocks import Kind
from liftstream.columns import Bools
from liftstream.ingest.reader import Reading
from liftstream.times import DAWN


class News(NamedTuple):
    """Marks what a reading has that the earlier reading of the same messages had not."""

    unreadable: Bools
    timed: Bools
    taken: dict[Kind, Bools]

    @classmethod
    def of(cls, reading: Reading, earlier: Reading | None) -> Self:
        unreadable, timed = reading.is_unreadable(), reading.told_times() > DAWN
        taken = {kind: reading.is_taken(kind) for kind, _, _ in reading.taken}
        if earlier:

            def were(marks: Bools) -> Bools:
                return np.isin(reading.serials, earlier.serials[marks])

            unreadable &= ~were(earlier.is_unreadable())
            timed &= ~were(earlier.told_times() > DAWN)
            taken = {kind: marks & ~were(earlier.is_taken(kind)) for kind, marks in taken.items()}
        return cls(unreadable, timed, taken)
