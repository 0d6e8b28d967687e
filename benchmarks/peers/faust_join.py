"""The windowed join in a Faust table, at least once. The variant `onlinecml` learns each row."""

import asyncio
import gc

import faust
import msgspec
from faust.transport.producer import ProducerBuffer

from benchmarks.peers.job import announce, given_job
from benchmarks.peers.onlinecml_forest import onlinecml_forest
from benchmarks.peers.window_join import window_joins


class TableState:
    """Deletes write no tombstone to the changelog, as when Faust's own windows expire."""

    def __init__(self, table: faust.Table) -> None:
        entries = table.data.data
        self.get, self.set, self.delete = entries.get, table.__setitem__, entries.pop


job = given_job()
joins = window_joins(job)
forest = onlinecml_forest() if job.variant == "onlinecml" else None
loop = asyncio.new_event_loop()
asyncio.set_event_loop(loop)
ProducerBuffer.max_messages = 100_000  # at its default of 100, it keeps holding up the reader
app = faust.App(
    job.name,
    broker=f"kafka://{job.broker}",
    store="memory://",
    datadir=job.folder,
    web_enabled=False,
    topic_partitions=len(joins),
    topic_disable_leader=True,
    broker_commit_interval=job.commit / 1_000,
    stream_buffer_maxsize=100_000,
    stream_recovery_delay=0,
    producer_linger=0.1,
    producer_max_batch_size=500_000,
)
table = app.Table("windows")


def learn(row: dict) -> None:
    numbers = {name: x for name, x in row["features"].items() if not isinstance(x, str)}
    forest.learn_one(numbers, int(row["arm"] != "control"), row["y"])


@app.agent(app.topic(job.assignments, job.outcomes, key_serializer="raw", value_serializer="raw"))
async def join_windows(stream):
    state = TableState(table)
    async for event in stream.events():
        announce("started")
        at = event.message
        rows = joins[at.partition].take(state, at.topic, at.offset, at.value)
        for row in rows:
            await app.producer.send(job.output, None, row.encode(), at.partition, None, None)
            if forest is not None:
                learn(msgspec.json.decode(row))
        if rows and all(join.is_finished for join in joins):
            await app.producer.flush()
            announce("done")


gc.disable()
faust.Worker(app, loglevel="warning", loop=loop, redirect_stdouts=False).execute_from_commandline()
