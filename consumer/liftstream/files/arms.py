"""A table's arms, and which of them is the control."""

from collections.abc import Sequence

import polars as pl

from liftstream.errors import InputError, suggestion
from liftstream.files.table.header import folded
from liftstream.files.table.sheet import Column
from liftstream.files.table.spellings import distinct, near_miss
from liftstream.learn.rows import MAX_ARMS

_OBVIOUS = (("0", "1"), ("0.0", "1.0"), ("false", "true"), ("no", "yes"))


def arm_names(column: Column) -> pl.Expr:
    return column.text.str.normalize("NFC")


def find_control(column: Column, named: str | None) -> str:
    arms = _arms(column)
    by_key = {folded(arm): arm for arm in arms}
    if named is not None:
        if folded(named) not in by_key:
            raise InputError(
                f"--control: no row has {named!r} in the column {column.name!r}. "
                + suggestion(named, arms)
            )
        return by_key[folded(named)]
    if "control" in by_key:
        return by_key["control"]
    for control, treatment in _OBVIOUS:
        if set(by_key) == {control, treatment}:
            return by_key[control]
    raise InputError(f"Name the control with --control. The arms are {_listed(arms)}.")


def _arms(column: Column) -> list[str]:
    names = arm_names(column)
    arms = distinct(column, names)
    about = f"--arm: the column {column.name!r}"
    if arms is None or len(arms) > MAX_ARMS:
        raise InputError(f"{about} has over {MAX_ARMS} values. Name the one that holds the arm.")
    if len(arms) < 2:
        held = f"holds only {_listed(arms)}" if arms else "is empty"
        raise InputError(f"{about} {held}, so there is nothing to compare.")
    if sentence := near_miss(column, names):
        raise InputError(f"{sentence} Spell each arm in one way.")
    return arms


def _listed(arms: Sequence[str]) -> str:
    return ", ".join(map(repr, arms))
