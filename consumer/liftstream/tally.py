"""The fate of every record."""

from msgspec import Struct, field, structs


class Fates(Struct):
    """Counts for one kind of record. An outcome waits until a row uses it or it expires."""

    used: int = 0
    filtered: int = 0
    repeat: int = 0
    unmatched: int = 0
    late: int = 0
    unreadable: int = 0
    waiting: int = 0

    def __add__(self, other: "Fates") -> "Fates":
        return Fates(*map(sum, zip(structs.astuple(self), structs.astuple(other), strict=True)))


class Tally(Struct):
    assignments: Fates = field(default_factory=Fates)
    outcomes: Fates = field(default_factory=Fates)
    profiles: Fates = field(default_factory=Fates)
    requests: Fates = field(default_factory=Fates)
    crossovers: int = 0  # repeats that named another arm
    rows: int = 0
    unobserved: int = 0  # windows that gave no row, as their outcomes could not be read

    def __add__(self, other: "Tally") -> "Tally":
        pairs = zip(structs.astuple(self), structs.astuple(other), strict=True)
        return Tally(*(mine + theirs for mine, theirs in pairs))
