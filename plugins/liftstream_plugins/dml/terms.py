"""The terms of a linear projection on chosen features."""

from typing import NamedTuple

import numpy as np

from liftstream.plugin import Floats, Inputs

PRESENT, SLOPE = 0, 1
"""Any higher kind is the bin of a text's level. Its first level is the reference."""


class Term(NamedTuple):
    """Is 0 where its feature is missing, so rows from before the feature appeared stay right."""

    column: int
    kind: int
    centre: float = 0.0  # so that an epoch time keeps its precision


def terms_of(x: Inputs, features: list[str]) -> list[Term]:
    terms = []
    for column, name in enumerate(x.names):
        if name not in features:
            continue
        terms.append(Term(column, PRESENT))
        if x.is_text[column]:
            terms += [Term(column, level) for level in range(2, x.sizes[column] + 1)]
        else:
            terms.append(Term(column, SLOPE, float(x.edges[column, 1 + x.sizes[column] // 2])))
    return terms


def design(x: Inputs, terms: list[Term]) -> Floats:
    """A column of ones, then one for each term."""
    matrix = np.ones((len(x), 1 + len(terms)))
    for at, (column, kind, centre) in enumerate(terms, 1):
        if kind == SLOPE:
            matrix[:, at] = np.nan_to_num(x.values[:, column] - centre)
        else:
            matrix[:, at] = x.bins[:, column] > 0 if kind == PRESENT else x.bins[:, column] == kind
    return matrix
