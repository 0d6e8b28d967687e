"""The models topic: each study's latest model, and how far each learn partition has completed."""

from collections.abc import Iterator

from confluent_kafka import Consumer, Message
from msgspec import Struct, json

from liftstream.blocks import Completion, PublishedModel
from liftstream.errors import StateError
from liftstream.kafka.reading import read_whole, stretches
from liftstream.output import Output
from liftstream.packing import pack, unpack
from liftstream.state.store import PART_BYTES


class ModelPart(Struct, tag=True):
    experiment: str
    metric: str
    part: int
    parts: int
    data: bytes


class Completed(Struct, tag=True):
    partition: int
    completion: Completion


def model_messages(output: Output) -> Iterator[tuple[bytes, bytes]]:
    """Keys and values."""
    for model in output.models:
        data = pack(model)
        starts = range(0, len(data), PART_BYTES)
        for part, start in enumerate(starts):
            name = model.experiment, model.metric, part
            value = ModelPart(*name, len(starts), data[start : start + PART_BYTES])
            yield json.encode(name), pack(value)
    for partition, completion in output.completions.items():
        yield json.encode(["completed", partition]), pack(Completed(partition, completion))


class ModelFeed:
    """Follows the topic from its beginning."""

    def __init__(self, reader: Consumer, topic: str) -> None:
        self._reader, self._topic = reader, topic
        self._parts: dict[tuple[str, str], list[bytes]] = {}
        self._news: dict[tuple[str, str], bytes] = {}
        self.completions: dict[int, Completion] = {}
        for message in read_whole(reader, topic):
            self._take(message)

    def news(self, seconds: float = 0) -> list[PublishedModel]:
        """The latest of each model that has come since the last call. Blocks for ``seconds``."""
        for stretch in stretches(self._reader.consume(1_000, seconds)):
            for message in stretch.messages:
                self._take(message)
        news, self._news = self._news, {}
        return [unpack(data, PublishedModel) for data in news.values()]

    def _take(self, message: Message) -> None:
        try:
            value: ModelPart | Completed = unpack(message.value() or b"", ModelPart | Completed)
        except ValueError:
            raise StateError(
                f"Offset {message.offset()} of {self._topic!r} is foreign: liftstream did not "
                "write it. Choose another name, or start afresh with `liftstream reset`."
            ) from None
        if isinstance(value, Completed):
            self.completions[value.partition] = value.completion
            return
        name = value.experiment, value.metric
        # Compaction may leave the later parts of an older model, which are then out of turn.
        parts = self._parts.pop(name, []) if value.part else []
        if value.part == len(parts):
            parts.append(value.data)
            if len(parts) == value.parts:
                self._news[name] = b"".join(parts)
            else:
                self._parts[name] = parts
