"""The part of learn that needs no closed row: it watches the experiments' entries."""

from collections.abc import Iterator

from liftstream.alerts import Numbered
from liftstream.blocks import Entries
from liftstream.config import Config
from liftstream.learn.enrolment import Enrolment
from liftstream.learn.gate import Gate
from liftstream.packing import pack, unpack
from liftstream.state.store import Store
from liftstream.times import NEVER

Enrolments = dict[str, Enrolment]


class Intake:
    def __init__(self, config: Config, store: Store) -> None:
        self._config, self._store = config, store
        self.gate = Gate(store, "entries", Entries)
        self.enrolments = store.load("enrolments", Enrolments) or {}

    def release(self, watermark: int) -> Iterator[Numbered]:
        entries = self.gate.release(watermark)
        return self._watch(self.enrolments, entries, self.gate.released)

    def finish(self) -> tuple[Enrolments, list[Numbered]]:
        """Copies that have taken every entry, and their alerts."""
        copies = unpack(pack(self.enrolments), Enrolments)
        return copies, list(self._watch(copies, self.gate.rest(), NEVER))

    def save(self) -> None:
        self.gate.save()
        self._store.save("enrolments", self.enrolments)

    def _watch(
        self, enrolments: Enrolments, entries: Entries | None, complete: int
    ) -> Iterator[Numbered]:
        if entries:
            for name, rows in entries.experiment.groups():
                yield from enrolments.setdefault(name, Enrolment(name)).add(entries[rows])
        for enrolment in enrolments.values():
            yield from enrolment.watch(self._config, complete)
