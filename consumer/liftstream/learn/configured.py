"""Models as a configuration describes them."""

from collections.abc import Container

from msgspec import structs

from liftstream.config import Config
from liftstream.errors import InputError, NotInstalledError, PluginImportError, suggestion
from liftstream.learn import guard
from liftstream.learn.choices import Choices, chosen
from liftstream.learn.member import Reasons
from liftstream.learn.model import Model
from liftstream.learn.settings import Settings
from liftstream.learn.trainer import Trainer


def estimators(config: Config, experiment: str, metric: str) -> Choices:
    return chosen(config.parameters, config.estimators_of(experiment, metric) or ["auto"])


def all_estimators(config: Config) -> Choices:
    """Those of any experiment and metric."""
    return {
        label: choice
        for experiment in ("", *config.experiments)
        for metric in config.metrics
        for label, choice in estimators(config, experiment, metric).items()
    }


def new_model(config: Config, experiment: str, metric: str, strict: bool = False) -> Model:
    settings = Settings(strict=strict, **structs.asdict(config.nuisance))
    return Model.of_trainer(Trainer(settings, estimators(config, experiment, metric)))


def check_estimators(config: Config, ran_before: Container[str] = ()) -> Reasons:
    """Refuses a misnamed estimator, learner or parameter before any work is done.

    Returns those that cannot run, through no fault of the configuration: a plugin that fails to
    import, or one that is not installed though its label has run before.
    """
    absent = {}
    try:
        choices = all_estimators(config)
        for label, choice in choices.items():
            try:
                choice.build(0)
            except guard.FAULTS as fault:
                is_gone = isinstance(fault, NotInstalledError) and label in ran_before
                is_broken = isinstance(fault, PluginImportError)
                if isinstance(fault, InputError) and not (is_gone or is_broken):
                    raise
                absent[label] = guard.reason(label, fault)
    except InputError as error:
        raise type(error)(f"estimators: {error}") from None
    for label in config.parameters.keys() - choices.keys():
        hint = suggestion(label, choices)
        raise InputError(f"parameters.{label}: no such estimator runs. {hint}")
    try:
        Settings(**structs.asdict(config.nuisance))
    except InputError as error:
        raise InputError(f"nuisance: {error}") from None
    return absent


def plugins(config: Config) -> set[str]:
    return {choice.plugin for choice in all_estimators(config).values()}
