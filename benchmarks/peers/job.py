"""What a peer is told, and how it says that it has started and finished. Job.java is its twin."""

import sys
from functools import cache

import msgspec


class Job(msgspec.Struct):
    name: str
    broker: str
    assignments: str
    outcomes: str
    ends: dict[str, list[int]]  # by topic and partition: there, time runs out
    output: str
    folder: str
    window: int  # milliseconds
    commit: int  # milliseconds between commits
    threads: int
    variant: str


def given_job() -> Job:
    return msgspec.json.decode(sys.argv[1], type=Job)


@cache
def announce(event: str) -> None:
    """Only the first time."""
    sys.stderr.write(f'{{"event": "{event}"}}\n')
    sys.stderr.flush()
