"""What an app gets from ``attach``."""

from functools import cached_property
from os import PathLike
from pathlib import Path

from faust.types import AppT, TopicT

from liftstream import Scorer
from liftstream.config import Config, load_config
from liftstream.errors import InputError, LiftstreamError
from liftstream.faust.service import WorkerService
from liftstream.faust.topics import input_topic, output_topic
from liftstream.kafka.topics import Topics
from liftstream_schemas import Alert, Score


def attach(app: AppT, config: Config | str | PathLike[str]) -> "Attachment":
    """Makes the app run liftstream's worker. Nothing starts or connects until the app does."""
    if app.started:
        raise InputError("The Faust app has already started. Call attach where it is defined.")
    if not isinstance(config, Config):
        config = load_config(Path(config))
    service = WorkerService(app, config)
    app.add_dependency(service)
    return Attachment(app, service)


class Attachment:
    """Each topic is made on first use, so only one that is used must suit the configuration."""

    def __init__(self, app: AppT, service: WorkerService) -> None:
        self._app, self._service, self._config = app, service, service.config

    @cached_property
    def assignments(self) -> TopicT:
        """Of ``liftstream_schemas.Assignment``."""
        return input_topic(self._app, self._config, "assignments")

    @cached_property
    def outcomes(self) -> TopicT:
        """Of ``liftstream_schemas.Outcome``."""
        return input_topic(self._app, self._config, "outcomes")

    @cached_property
    def scores(self) -> TopicT:
        """Of committed ``liftstream_schemas.Score``."""
        return output_topic(self._app, self._config, Topics(self._config).scores, Score)

    @cached_property
    def alerts(self) -> TopicT:
        """Of committed ``liftstream_schemas.Alert``."""
        return output_topic(self._app, self._config, Topics(self._config).alerts, Alert)

    @property
    def scorer(self) -> Scorer:
        """Has the latest model by the time that the first agent runs."""
        if self._service.scorer is None:
            raise LiftstreamError(
                "The scorer exists only while the Faust worker runs. Take it inside an agent, a "
                "timer or a view; elsewhere, use liftstream.Scorer(config)."
            )
        return self._service.scorer
