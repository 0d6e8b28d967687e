"""Brings the stores of newly assigned tasks up to the end of their state topics."""

from collections.abc import Generator, Iterator, Sequence

from confluent_kafka import Consumer, KafkaError, KafkaException
from confluent_kafka.admin import AdminClient

from liftstream.errors import UnavailableError
from liftstream.kafka import cluster
from liftstream.kafka.changelog import Changelog
from liftstream.kafka.cluster import Place
from liftstream.kafka.reading import stretches


def restore(
    changelogs: Sequence[Changelog], member: Consumer, reader: Consumer, admin: AdminClient
) -> Iterator[str]:
    """Works in slices, between which the caller keeps its place in the group. Each says what is
    being waited for."""
    committed = yield from _await_previous_owners(changelogs, member)
    yield from _read(changelogs, reader, admin)
    doubtful = [log for log in changelogs if not log.verify()]
    if stale := [log for log in doubtful if log.head and log.cached is not None]:
        for log in stale:
            log.forget_cache()
        yield from _read(stale, reader, admin)
    # The group's offsets carry each head's number, which tells a whole state from the latest one.
    if behind := [
        log for log in changelogs if log.head and log.head.sequence < committed.get(log.task, 0)
    ]:
        for log in behind:
            log.forget_cache()
        raise UnavailableError(
            f"{behind[0].place} does not show the last checkpoint that {behind[0].task} committed. "
            "If Kafka has lost it, start afresh with `liftstream reset`."
        )
    for log in changelogs:
        if log.head is None and (log.task in committed or log.cached is not None):
            raise log.refusal("is gone, though the task has run before")
        if not log.verify():
            raise log.refusal("is torn: its entries do not match its checksum")


def _await_previous_owners(
    changelogs: Sequence[Changelog], member: Consumer
) -> Generator[str, None, dict[Place, int]]:
    """Returns each task's last committed head, which Kafka tells once no transaction holds any."""
    while changelogs:
        try:
            found = member.committed([log.task.at(0) for log in changelogs], timeout=1)
        except KafkaException as error:
            if error.args[0].code() not in (
                KafkaError._TIMED_OUT,
                KafkaError.UNSTABLE_OFFSET_COMMIT,
            ):
                raise
            yield "the transaction of an earlier owner"
            continue
        for each in found:
            if each.error is not None:
                raise KafkaException(each.error)
        return {
            Place(each.topic, each.partition): int(note) if note.isdecimal() else 0
            for each in found
            if each.offset >= 0 and (note := each.metadata or "0")
        }
    return {}


def _read(changelogs: Sequence[Changelog], reader: Consumer, admin: AdminClient) -> Iterator[str]:
    by_task = {str(log.task): log for log in changelogs}
    # The true end, since a fenced worker's open transaction may hide committed state behind it.
    ends = cluster.ends(admin, {log.place for log in changelogs})
    beginnings = cluster.beginnings(admin, ends)
    starts = {
        place: max(
            beginnings[place], min(log.cached or 0 for log in changelogs if log.place == place)
        )
        for place in ends
    }
    unread = {place for place in ends if starts[place] < ends[place]}
    reader.assign([place.at(starts[place]) for place in unread])
    while unread:
        for place, messages, position in stretches(reader.consume(1_000, 0.02)):
            for message in messages:
                task, _, key = (message.key() or b"").decode(errors="replace").partition("|")
                if task in by_task and by_task[task].place == place:
                    by_task[task].apply(key, message)
            if position >= ends[place]:
                unread.discard(place)
        for log in changelogs:
            log.store.commit()
        yield f"the end of {', '.join(sorted(map(str, unread)))}"
    reader.unassign()
