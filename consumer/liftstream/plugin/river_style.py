"""Objects that, like River's, take one dict of features at a time and can only be pickled."""

import copy
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from liftstream.columns import Floats
from liftstream.errors import InputError
from liftstream.plugin.batch import Inputs
from liftstream.plugin.signing import Signer

REACH = 5.0
"""In standard deviations. A wilder feature would throw gradient descent off."""
DIVERGED = 1e6


def as_dicts(x: Inputs) -> Iterator[dict[str, float]]:
    """Each row as finite numbers that are free of their units.

    A number is standardized by its bins' edges, which never change. A missing one is left out, and
    ``name=missing`` is 1. A text has a flag ``name=bin`` for each level. The flags that are 0 are
    there too, since a scaler or a tree would take one that is always 1 for a constant.
    """
    keys, columns = [], [np.empty((len(x), 0))]
    for column, name in enumerate(x.names):
        bins, size = x.bins[:, [column]], int(x.sizes[column])
        if x.is_text[column]:
            keys += [f"{name}={level}" for level in range(1, size + 1)]
            columns.append(bins == np.arange(1, size + 1))
        else:
            edges = x.edges[column, 1 : size + 1]
            typical = edges[1:-1] if size > 20 else edges
            scaled = (x.values[:, [column]] - typical.mean()) / (typical.std() or np.inf)
            keys += [name, f"{name}=missing"]
            columns += [scaled.clip(-REACH, REACH), np.where(bins == 0, 1.0, np.nan)]
    for row in np.hstack(columns):
        yield {key: cell for key, cell in zip(keys, row.tolist(), strict=True) if cell == cell}


class SignedModel:
    """Holds an object with ``learn_one`` and ``predict_one``, whose pickles are signed for
    ``name``. Refuses to be built without the user's key."""

    def __init__(self, model: Any, name: str) -> None:
        self._model, self._name, self._signer = model, name, Signer(name)
        self._scorer: Any = None

    def learn_one(self, *arguments: Any, **keywords: Any) -> None:
        self._scorer = None
        self._model.learn_one(*arguments, **keywords)

    def predict(self, rows: Iterable[dict[str, float]], limit: float = DIVERGED) -> Floats:
        """Asks a copy, since some models take note of what they are asked. Raises ``InputError``
        unless every answer is a number of a size under ``limit``."""
        if self._scorer is None:
            self._scorer = copy.deepcopy(self._model)
        predictions = np.array([self._scorer.predict_one(row) for row in rows], np.float64)
        if not (np.abs(predictions) < limit).all():
            raise InputError(
                f"The predictions of {self._name} diverged, or are not numbers. "
                "If it has a learning rate, lower that."
            )
        return predictions

    def dumps(self) -> bytes:
        return self._signer.dumps(self._model)

    def restore(self, data: bytes) -> None:
        """Raises ``StateError`` on bytes that were not signed with this key, for this name."""
        self._model, self._scorer = self._signer.loads(data), None
