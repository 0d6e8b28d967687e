"""The score stage. It keeps no state of its own: the models come from learn."""

from liftstream.blocks import Assignments, EventBlock, PublishedModel
from liftstream.config import Config
from liftstream.learn.alerts import lapse
from liftstream.learn.configured import plugins
from liftstream.learn.predictor import Predictor
from liftstream.output import Output
from liftstream.records import Records
from liftstream.score.card import Name, Scorecard, blank_cards
from liftstream.score.decisions import NO_KEYS
from liftstream_schemas import Score


class Scoring:
    def __init__(self, config: Config) -> None:
        self._config, self._plugins = config, plugins(config)
        self._cards: dict[Name, Scorecard] = {}
        self._blank_card = blank_cards(config)
        self._told: set[tuple[Name, str]] = set()

    def use(self, model: PublishedModel) -> None:
        name, predictor = (model.experiment, model.metric), model.predictor
        loaded = Predictor.from_bytes(predictor, self._plugins)
        self._cards[name] = Scorecard(self._config, name, model.treatments, loaded)

    def step(self, block: EventBlock, output: Output) -> None:
        for units, are_requests in ((block.assignments, False), (block.requests, True)):
            if not units:
                continue
            for experiment, rows in units.experiment.groups():
                share = units if len(rows) == len(units) else units[rows]
                for metric in self._config.metrics:
                    self._score((experiment, metric), share, are_requests, output)

    def _score(self, name: Name, units: Assignments, deciding: bool, output: Output) -> None:
        card = self._cards.get(name) or self._blank_card(name)
        raw = card.predictor.catalog.matrix(units.features) if card.predictor else None
        keys = units.key if deciding else NO_KEYS
        output.scores.append(Records(Score, card.fields(units.unit, raw, units.time, keys)))
        for label, reason in card.predictor.lapses.items() if card.predictor else ():
            if (name, label) not in self._told:
                self._told.add((name, label))
                output.alerts.append(lapse(*name, label, reason, int(units.time.max())))
