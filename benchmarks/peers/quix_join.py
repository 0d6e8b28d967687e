"""The windowed join in Quix Streams, exactly once, on RocksDB."""

import gc

from quixstreams import Application, message_context
from quixstreams.models import Deserializer

from benchmarks.peers.job import announce, given_job
from benchmarks.peers.window_join import window_joins

job = given_job()
joins = window_joins(job)
app = Application(
    job.broker,
    consumer_group=job.name,
    auto_offset_reset="earliest",
    processing_guarantee="exactly-once",
    commit_interval=job.commit / 1_000,
    state_dir=job.folder,
    consumer_extra_config={"fetch.queue.backoff.ms": 10},
    producer_extra_config={"linger.ms": 100, "queue.buffering.max.messages": 0},
    loglevel="WARNING",
)


class OneKey(Deserializer):
    """State is scoped to the key. With one key, a record can close the windows of other units."""

    def __call__(self, value, ctx) -> bytes:
        return b"all"


def source(topic: str):
    inlet = app.topic(topic, key_deserializer=OneKey(), value_deserializer="bytes")
    return app.dataframe(inlet)


def take(message: bytes, state) -> list[str]:
    announce("started")
    at = message_context()
    rows = joins[at.partition].take(state, at.topic, at.offset, message)
    if rows and all(join.is_finished for join in joins):
        app.stop()
    return rows


rows = source(job.assignments).concat(source(job.outcomes)).apply(take, stateful=True, expand=True)
rows.to_topic(app.topic(job.output, value_serializer="str"), key=lambda _: None)
gc.disable()
app.run()
announce("done")
