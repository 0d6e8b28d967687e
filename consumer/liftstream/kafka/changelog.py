"""A task's store, logged to a compacted topic.

Each transaction that changes the state ends with a *head*, which says what the entries must add up
to. So a state that is restored, from the topic or from the local cache, is proved whole.
"""

from collections.abc import Callable
from pathlib import Path

from confluent_kafka import KafkaError, Message
from msgspec import Raw, Struct
from xxhash import xxh3_64_digest

from liftstream.errors import StateError
from liftstream.kafka.cluster import Place
from liftstream.packing import pack, unpack
from liftstream.state.store import Store

FORMAT = 1

Produce = Callable[..., None]


class Head(Struct):
    format: int
    application: str
    sequence: int
    checksum: int  # of the store's entries
    offset: int  # the next input offset that the entries do not reflect
    extra: Raw  # what the task must keep with every transaction, also between its snapshots


class _Format(Struct):
    format: int


class Changelog:
    def __init__(self, task: Place, place: Place, application: str, cache: Path) -> None:
        self.task, self.place, self._application = task, place, application
        self.store = Store(cache / task.topic / str(task.partition))
        self.head: Head | None = None
        self.cached = self.store.note("changelog", int)  # the offset of the last message applied
        self._last_head: bytes | None = None
        self._head_offset = 0

    def apply(self, key: str, message: Message) -> None:
        """Restores one message, given its key without the task's name."""
        offset = message.offset() or 0
        if offset < (self.cached or 0):
            return
        name, _, part = key.rpartition("#")
        if key == "head":
            self._last_head = message.value()
        else:
            self.store.write(name, int(part) if part.isdecimal() else 0, message.value())
        self.store.set_note("changelog", offset)

    def verify(self) -> bool:
        """Reads the last head that was applied, and says whether the entries add up to it."""
        self.head = self._read_head(self._last_head) if self._last_head else None
        return self.store.checksum == (self.head.checksum if self.head else 0)

    def forget_cache(self) -> None:
        self.store.destroy()
        self.store, self.cached = Store(self.store.folder), None

    def write(self, produce: Produce, offset: int | None, extra: object) -> int:
        """Logs the store's changes as of an input offset, or with None only a new ``extra``.

        Returns the size of the changes.
        """
        size, topic, partition = 0, *self.place
        if offset is None:
            assert self.head
            checksum, offset = self.head.checksum, self.head.offset
        else:
            checksum = self.store.checksum
            for key, part, value in self.store.changes():
                produce(topic, value, f"{self.task}|{key}#{part}", partition)
                size += len(value or b"")
        sequence = self.head.sequence + 1 if self.head else 0
        self.head = Head(FORMAT, self._application, sequence, checksum, offset, Raw(pack(extra)))
        body = pack(self.head)
        produce(topic, xxh3_64_digest(body) + body, f"{self.task}|head", partition, self._delivered)
        return size

    def commit(self) -> None:
        """Brings the cache up to a transaction that logged the store's changes."""
        self.store.set_note("changelog", self._head_offset)
        self.store.commit()

    def refusal(self, fault: str) -> StateError:
        return StateError(
            f"The checkpoint of {self.task} in {self.place} {fault}. Nothing was changed. "
            "Restore that topic, or start afresh with `liftstream reset`."
        )

    def _delivered(self, error: KafkaError | None, message: Message) -> None:
        if error is None:
            self._head_offset = message.offset() or 0

    def _read_head(self, value: bytes) -> Head:
        digest, body = value[:8], value[8:]
        if digest != xxh3_64_digest(body):
            raise self.refusal("is torn: its head does not match its checksum")
        if (format := unpack(body, _Format).format) > FORMAT:
            raise StateError(
                f"The checkpoint of {self.task} in {self.place} is newer than this release: it has "
                f"format {format}, and this reads up to {FORMAT}. Upgrade liftstream."
            )
        head = unpack(body, Head)
        if head.application != self._application:
            raise self.refusal("is foreign: another application wrote it")
        return head
