"""The topics that an application writes, and their creation."""

from collections.abc import Mapping

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic

from liftstream.config import Config
from liftstream.errors import InputError, StateError, suggestion
from liftstream.kafka.clients import REQUEST_SECONDS

_HOUR_MS = 3_600_000
# The active segment is never compacted or deleted, so segments are kept short.
_SEGMENTS = {"segment.bytes": str(64 * 2**20), "segment.ms": str(_HOUR_MS)}
_COMPACTED = {"cleanup.policy": "compact", **_SEGMENTS}
# Blocks are deleted by their reader once its state no longer needs them, and never by age.
_KEPT = {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1", **_SEGMENTS}
_HISTORY = {"cleanup.policy": "compact", "min.compaction.lag.ms": str(7 * 24 * _HOUR_MS)}
_LATEST_HOUR = {**_COMPACTED, "min.compaction.lag.ms": str(_HOUR_MS)}
# Read from its beginning by every page and status command.
_LATEST = {**_COMPACTED, "segment.bytes": str(16 * 2**20), "segment.ms": str(_HOUR_MS // 6)}


class Topics:
    def __init__(self, config: Config) -> None:
        self._config = config
        name = config.name
        self.joined = f"{name}.joined"
        self.scores = f"{name}.scores"
        self.estimates = f"{name}.estimates"
        self.evaluations = f"{name}.evaluations"
        self.alerts = f"{name}.alerts"
        self.rejects = f"{name}.rejects"
        self.models = f"{name}.models"
        self.settings = f"{name}.internal.settings"
        self.status = f"{name}.internal.status"
        self.events = f"{name}.internal.events"
        self.rows = f"{name}.internal.rows"
        self.ingest_state = f"{name}.internal.ingest-state"
        self.join_state = f"{name}.internal.join-state"
        self.learn_state = f"{name}.internal.learn-state"
        self.inputs = {topic: mappings[0][0] for topic, mappings in config.topics.items()}  # kinds

    @property
    def staged(self) -> list[str]:
        """Those with one partition for each share of a stage."""
        return [self.events, self.rows, self.ingest_state, self.join_state, self.learn_state]

    @property
    def written(self) -> dict[str, tuple[int, Mapping[str, str]]]:
        """Every topic that the application writes, with its partition count and settings."""
        many = self._config.partitions
        return {
            self.joined: (many, {}),
            self.scores: (many, {}),
            self.rejects: (many, {}),
            self.estimates: (1, _HISTORY),
            self.evaluations: (1, _LATEST_HOUR),
            self.alerts: (1, {}),
            self.models: (1, _COMPACTED),
            self.status: (1, _LATEST),
            self.events: (many, _KEPT),
            self.rows: (many, _KEPT),
            self.ingest_state: (many, _COMPACTED),
            self.join_state: (many, _COMPACTED),
            self.learn_state: (many, _COMPACTED),
            self.settings: (1, _KEPT),
        }

    def check_inputs(self, existing: Mapping[str, int]) -> None:
        others = [topic for topic in existing if topic not in self.written and topic[0] != "_"]
        for topic, kind in self.inputs.items():
            if topic in self.written:
                raise InputError(f"{kind}.topic: the worker writes {topic!r} itself. Change name.")
            if topic not in existing:
                hint = suggestion(topic, others) if 0 < len(others) <= 20 else "Create it first."
                raise InputError(
                    f"{kind}.topic: the cluster shows this user no topic {topic!r}. {hint}"
                )

    def check_internal(self, existing: Mapping[str, int]) -> None:
        """Holds once the application has started."""
        for topic in [*self.staged, self.models]:
            if topic not in existing:
                raise StateError(
                    f"The topic {topic!r} is gone, and with it part of the state. "
                    "Restore it, or start afresh with `liftstream reset`."
                )
            if topic in self.staged and existing[topic] != self._config.partitions:
                raise StateError(
                    f"partitions: it is {self._config.partitions}, but {topic!r} has "
                    f"{existing[topic]}. Make them equal, or start afresh with `liftstream reset`."
                )

    def create(self, admin: AdminClient, existing: Mapping[str, int]) -> None:
        """Creates those that are missing, with the cluster's own replication."""
        missing = [
            NewTopic(topic, partitions, config=dict(settings))
            for topic, (partitions, settings) in self.written.items()
            if topic not in existing and (topic != self.joined or self._config.output.joined)
        ]
        requests = admin.create_topics(missing, request_timeout=REQUEST_SECONDS) if missing else {}
        for request in requests.values():
            try:
                request.result()
            except KafkaException as error:
                if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                    raise
