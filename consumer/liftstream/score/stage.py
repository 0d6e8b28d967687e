"""The score stage. It keeps no state of its own: the models come from learn."""

from collections.abc import Sequence

from liftstream.blocks import PublishedModel, Unscored
from liftstream.columns import groups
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

    def step(self, blocks: Sequence[Unscored], output: Output) -> None:
        """All blocks at once, so that each experiment's model is asked once."""
        if not blocks:
            return
        units = Unscored.concat(blocks)
        for code, rows in groups(2 * units.experiment.codes + units.is_request):
            share = units if len(rows) == len(units) else units[rows]
            for metric in self._config.metrics:
                self._score((units.experiment.words[code // 2], metric), share, output)

    def _score(self, name: Name, units: Unscored, output: Output) -> None:
        card = self._cards.get(name) or self._blank_card(name)
        raw = card.predictor.catalog.matrix(units.features) if card.predictor else None
        keys = units.key if units.is_request[0] else NO_KEYS
        output.scores.append(Records(Score, card.fields(units.unit, raw, units.time, keys)))
        for label, reason in card.predictor.lapses.items() if card.predictor else ():
            if (name, label) not in self._told:
                self._told.add((name, label))
                output.alerts.append(lapse(*name, label, reason, int(units.time.max())))
