"""The join's health, put together from the notes of all its shares."""

from collections.abc import Iterator

from liftstream.config import Config
from liftstream.status import InputStatus
from liftstream.tally import Tally
from liftstream.times import DAWN, MINUTE, SECOND, format_duration, format_time, readable_time
from liftstream.view.board import Board
from liftstream.view.figures import roughly
from liftstream.view.model import Health, Input

UNHEARD = MINUTE  # several heartbeats


def watermark(board: Board, config: Config) -> int:
    if len(board.joins) < config.partitions:
        return DAWN
    return min(join.watermark for join in board.joins.values())


def health(board: Board, config: Config) -> Health:
    joins, closed = board.joins.values(), watermark(board, config)
    slowest = min(joins, key=lambda join: join.watermark, default=None)
    topics: dict[str, list[InputStatus]] = {}
    for each in board.inputs.values():
        topics.setdefault(each.topic, []).append(each)
    return Health(
        sum([each.tally for each in joins] + [e.tally for e in board.inputs.values()], Tally()),
        sum(join.open_windows for join in joins),
        _time(closed),
        slowest.wait.reason if slowest else "Time waits for a worker to start.",
        slowest is not None and slowest.wait.is_held,
        [_input(topic, own) for topic, own in sorted(topics.items())],
    )


def notices(board: Board, now: int) -> Iterator[str]:
    if board.unreadable:
        yield (
            "Some of what the workers report cannot be read, so this may be out of date. "
            "Run one release of liftstream everywhere."
        )
    if unheard := [at for at in board.heard_at.values() if now - at > UNHEARD]:
        which = "the join" if len(unheard) == len(board.heard_at) else "part of the join"
        yield (
            f"No worker has reported on {which} for {roughly(now - min(unheard))}, so this may be "
            "out of date. Check that the workers run, reach Kafka and keep up."
        )


def first_result(board: Board, config: Config, metric: str, began: int, now: int | None) -> str:
    """Why a study has no result, and when it will have. ``now`` is None once the input is over."""
    window, lateness = config.metrics[metric].window, config.join.lateness
    closes = began + window
    why = (
        f"a unit counts once its window of {format_duration(window)} has closed, and the first "
        f"closes at about {readable_time(closes)}"
    )
    if now is None:
        return "No result." if watermark(board, config) >= closes else f"No result: {why}."
    due = closes + 2 * lateness  # once for the watermark, and once for the first span
    if watermark(board, config) + lateness >= due:
        return "No result yet: the first windows have closed, and their rows wait to be learned."
    eta = f", which is in {roughly(due - now)} if it is live" if due > now else ""
    return f"No result yet: {why}. Expect one when the input reaches {readable_time(due)}{eta}."


def _input(topic: str, partitions: list[InputStatus]) -> Input:
    lags = [each.lag for each in partitions if each.lag is not None]
    lag = sum(lags) if len(lags) == len(partitions) else None
    return Input(topic, _time(max(each.time for each in partitions)), lag)


def _time(time: int) -> str | None:
    return format_time(time // SECOND * SECOND) if time > 0 else None
