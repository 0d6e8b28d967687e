"""The windowed join of one partition, for the Python engines, which have state but no timers."""

import math

import msgspec

from benchmarks.peers.job import Job

SWEEP_MS = 60_000  # of event time, between looks for windows to close


class Event(msgspec.Struct, gc=False):
    unit: str
    time: int
    value: float = 0


decode = msgspec.json.Decoder(Event).decode


class WindowJoin:
    """Assignments queue under their offsets, which have no gaps, and outcomes under their unit."""

    def __init__(self, job: Job, partition: int) -> None:
        self._job, self._prefix, self._swept = job, f"{partition}/", -math.inf
        self._lasts = {topic: ends[partition] - 1 for topic, ends in job.ends.items()}
        self._clocks = dict.fromkeys(job.ends, -math.inf)

    @property
    def is_finished(self) -> bool:
        return self._swept == math.inf

    def take(self, state, topic: str, offset: int, message: bytes) -> list[str]:
        """The rows that this message closes. ``state`` has get, set and delete."""
        event = decode(message)
        if topic == self._job.assignments:
            state.set(f"{self._prefix}{offset}", (event.unit, event.time, message.decode()))
        else:
            state.set(event.unit, [*(state.get(event.unit) or ()), (event.time, event.value)])
        self._clocks[topic] = math.inf if offset == self._lasts[topic] else event.time
        if (watermark := min(self._clocks.values())) <= self._swept + SWEEP_MS:
            return []
        self._swept = watermark
        return self._close(state)

    def _close(self, state) -> list[str]:
        rows, head = [], state.get(f"{self._prefix}head") or 0
        while assignment := state.get(key := f"{self._prefix}{head}"):
            unit, start, text = assignment
            if (end := start + self._job.window) > self._swept:
                break
            if outcomes := state.get(unit) or ():
                state.delete(unit)
            y = sum(value for time, value in outcomes if start <= time < end)
            rows.append(f'{text[:-1]},"y":{y}}}')
            state.delete(key)
            head += 1
        state.set(f"{self._prefix}head", head)
        return rows


def window_joins(job: Job) -> list[WindowJoin]:
    return [WindowJoin(job, partition) for partition in range(len(job.ends[job.assignments]))]
