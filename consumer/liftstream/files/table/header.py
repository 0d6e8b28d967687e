"""Finds the columns that are asked for, in any letter case and below any title."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from liftstream.errors import InputError, suggestion

TOP_ROWS = 50  # the header is among these


def folded(name: str) -> str:
    """Equal for the ways in which people write one name: "Zip Code", "zip_code"."""
    return re.sub(r"[\s_]+", " ", unicodedata.normalize("NFKC", name).casefold()).strip()


class Wanted(NamedTuple):
    required: Sequence[str]
    optional: Sequence[str] = ()
    others: bool = False  # whether to read every other named column too

    def missing(self, header: Iterable[str]) -> list[str]:
        present = set(map(folded, header))
        return [name for name in self.required if folded(name) not in present]

    def likeliest(self, rows: Sequence[Sequence[str]]) -> int:
        """The position of the header: the first row with most names, or else with most cells."""

        def rank(row: Sequence[str]) -> tuple[int, int]:
            found = len(self.required) - len(self.missing(row))
            return found, 0 if found else sum(map(bool, row))

        return max(range(len(rows)), key=lambda at: rank(rows[at]))

    def require(self, path: Path, header: Iterable[str]) -> None:
        names = {name.strip() for name in header} - {""}
        if not names:
            raise InputError(f"{path} is empty.")
        if missing := self.missing(names):
            hint = suggestion(missing[0], names)
            raise InputError(f"{path} has no column {missing[0]!r}. {hint}")

    def positions(self, path: Path, header: Sequence[str]) -> dict[str, int]:
        """Of the wanted columns that are there, by the names under which they were asked for."""
        names = [name.strip() for name in header]
        keys = list(map(folded, names))

        def find(name: str) -> int:
            exact = [at for at, other in enumerate(names) if other == name]
            matches = exact or [at for at, key in enumerate(keys) if key == folded(name)]
            if len(matches) > 1:
                raise InputError(f"{path} has {len(matches)} columns called {name!r}. Rename one.")
            return matches[0]

        found = {n: find(n) for n in (*self.required, *self.optional) if folded(n) in keys}
        if self.others:
            taken = set(found.values())
            found |= {name: find(name) for at, name in enumerate(names) if name and at not in taken}
        return found
