"""The half of a model that answers for units."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np

from liftstream.columns import Bools, Floats, Ints
from liftstream.errors import InputError
from liftstream.learn.predictor import Predictor
from liftstream.learn.tables import features, plain_row
from liftstream.score.decisions import best_arms


class UpliftModel(ABC):
    @abstractmethod
    def _predictor(self) -> Predictor: ...

    @abstractmethod
    def _costs(self, arms: int) -> Floats: ...

    @abstractmethod
    def _excuses(self) -> str:
        """Which estimators have failed, and why."""

    @property
    def version(self) -> int:
        """Grows whenever predictions change."""
        return self._predictor().version

    def predict_many(self, x: Any) -> Floats:
        """Uplift: (rows,) with one treatment, else (rows, treatments). NaN until it is ready."""
        return _shaped(self._uplift(x))

    def predict_one(self, x: Mapping[str, Any]) -> Any:
        """A float with one treatment, else an array."""
        predictor, row = self._scoring_predictor(), plain_row(x)
        _check_names(predictor, row)
        uplifts = predictor.predict(predictor.catalog.row(row))
        values = [math.nan if uplift is None else uplift.item() for uplift in uplifts]
        return values[0] if len(values) == 1 else np.array(values)

    def predict_interval(self, x: Any) -> tuple[Floats, Floats]:
        """Pointwise 95% bounds, shaped as ``predict_many``. Infinite where there are none."""
        predicted = self._scoring_predictor().predict_with_interval(self._raw(x))
        return _shaped(predicted.low), _shaped(predicted.high)

    def best_arms(self, x: Any) -> Ints:
        """For each row, the arm that adds most net of its cost, among those that are ready."""
        uplift = np.insert(self._uplift(x), 0, 0, axis=1)
        return best_arms(uplift, self._costs(uplift.shape[1]))

    def no_data(self, x: Any) -> Bools:
        """(rows, arms), the control too: whether the arm has no data where the row lies."""
        return self._scoring_predictor().predict_with_interval(self._raw(x)).no_data

    def _uplift(self, x: Any) -> Floats:
        raw = self._raw(x)
        uplifts = self._scoring_predictor().predict(raw)
        return np.column_stack([np.full(len(raw), np.nan) if u is None else u for u in uplifts])

    def _raw(self, x: Any) -> Floats:
        predictor, table = self._scoring_predictor(), features(x)
        _check_names(predictor, table.names.words)
        return predictor.catalog.matrix(table)

    def _scoring_predictor(self) -> Predictor:
        if not (predictor := self._predictor()).choices:
            advice = self._excuses() or "Use 'auto'."
            raise InputError(f"None of this model's estimators predicts uplift. {advice}")
        return predictor


def _check_names(predictor: Predictor, names: Any) -> None:
    known = predictor.catalog.names
    if known and names and known.isdisjoint(names):
        raise InputError(
            f"x has none of the features that were learned, such as {min(known)!r}. "
            "The columns of an array are called x0, x1 and so on."
        )


def _shaped(columns: Floats) -> Floats:
    return columns[:, 0] if columns.shape[1] == 1 else columns
