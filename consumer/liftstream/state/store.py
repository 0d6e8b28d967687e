"""One stage's state: named entries in SQLite, with a list of what changed for the runner to log."""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from xxhash import xxh3_64_intdigest

from liftstream.errors import StateError
from liftstream.packing import pack, unpack

T = TypeVar("T")

PART_BYTES = 900_000  # an entry is held in parts, each of which fits a Kafka message

# Nothing waits for the disk: a cache torn by a power cut fails its checksums, and is restored.
# A rollback journal writes a new segment once, where a write-ahead log writes it twice.
_SCHEMA = """
PRAGMA page_size = 16384;
PRAGMA journal_mode = PERSIST;
PRAGMA synchronous = OFF;
PRAGMA secure_delete = OFF;
PRAGMA cache_size = -1024;
PRAGMA journal_size_limit = 33554432;
CREATE TABLE IF NOT EXISTS parts (key TEXT, part INT, digest INT, value BLOB, UNIQUE (key, part));
CREATE TABLE IF NOT EXISTS notes (key TEXT PRIMARY KEY, value BLOB);
"""


class DamagedStoreError(StateError):
    def __init__(self, folder: Path) -> None:
        super().__init__(f"The state in {folder} is damaged.")
        self.folder = folder


class Store:
    """Changes last only once ``commit`` is called.

    *Entries* are the state. *Notes*, and the files that they name, are derived from the entries
    and stay on this disk.
    """

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self._database = sqlite3.connect(folder / "state.db")
        self._changed: dict[tuple[str, int], bytes | None] = {}  # held, as reading back is slow
        self._created: set[tuple[str, int]] = set()  # of those, the parts that are new
        self._obsolete: list[Path] = []
        self.checksum = 0  # of all entries
        with self._watching_for_damage():
            self._database.executescript(_SCHEMA)
        for (digest,) in self._query("SELECT digest FROM parts"):
            self.checksum ^= digest

    def keys(self, prefix: str) -> list[str]:
        query = "SELECT key FROM parts WHERE part = 0 AND substr(key, 1, ?) = ?"
        return [key for (key,) in self._query(query, (len(prefix), prefix))]

    def load(self, key: str, kind: type[T]) -> T | None:
        query = "SELECT part, digest, value FROM parts WHERE key = ? ORDER BY part"
        parts = self._query(query, (key,))
        if any(digest != _digest(key, part, value) for part, digest, value in parts):
            raise DamagedStoreError(self.folder)
        return unpack(b"".join(value for _, _, value in parts), kind) if parts else None

    def save(self, key: str, value: object) -> None:
        self.save_packed(key, pack(value))

    def save_packed(self, key: str, data: bytes) -> None:
        parts = [data[start : start + PART_BYTES] for start in range(0, len(data), PART_BYTES)]
        for part, value in enumerate(parts):
            self.write(key, part, value)
        query = "SELECT part FROM parts WHERE key = ? AND part >= ?"
        for (part,) in self._query(query, (key, len(parts))):
            self.write(key, part, None)

    def delete(self, key: str) -> None:
        self.save_packed(key, b"")

    def write(self, key: str, part: int, value: bytes | None) -> None:
        """Sets or deletes one part, as ``changes`` lists them."""
        query = "SELECT digest FROM parts WHERE key = ? AND part = ?"
        (old,) = next(iter(self._query(query, (key, part))), (0,))
        new = 0 if value is None else _digest(key, part, value)
        if new == old:
            return
        if not old and (key, part) not in self._changed:
            self._created.add((key, part))
        self._changed[key, part] = value
        self.checksum ^= old ^ new
        if value is None:
            self._query("DELETE FROM parts WHERE key = ? AND part = ?", (key, part))
        else:
            self._query("REPLACE INTO parts VALUES (?,?,?,?)", (key, part, new, value))

    @property
    def changed(self) -> bool:
        return bool(self._changed)

    def changes(self) -> Iterator[tuple[str, int, bytes | None]]:
        """The parts set or deleted since the last commit."""
        for (key, part), value in self._changed.items():
            if value is not None or (key, part) not in self._created:
                yield key, part, value

    def note(self, key: str, kind: type[T]) -> T | None:
        found = self._query("SELECT value FROM notes WHERE key = ?", (key,))
        return unpack(found[0][0], kind) if found else None

    def set_note(self, key: str, value: object) -> None:
        self._query("REPLACE INTO notes VALUES (?, ?)", (key, pack(value)))

    def retire(self, path: Path) -> None:
        """Deletes a file once the notes that no longer name it are committed."""
        self._obsolete.append(path)

    def commit(self) -> None:
        self._database.commit()
        self._changed.clear()
        self._created.clear()
        while self._obsolete:
            self._obsolete.pop().unlink()

    def close(self) -> None:
        """Forgets what was not committed."""
        self._database.close()

    def destroy(self) -> None:
        self.close()
        shutil.rmtree(self.folder)

    def _query(self, query: str, values: tuple[object, ...] = ()) -> list[Any]:
        with self._watching_for_damage():
            return self._database.execute(query, values).fetchall()

    @contextmanager
    def _watching_for_damage(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                raise DamagedStoreError(self.folder) from error
            raise


def _digest(key: str, part: int, value: bytes) -> int:
    """Never zero, and within SQLite's signed integers."""
    return xxh3_64_intdigest(value, seed=xxh3_64_intdigest(key.encode(), seed=part)) >> 1 | 1
