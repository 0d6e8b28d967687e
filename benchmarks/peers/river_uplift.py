"""Uplift from River's regressors: a T-learner, which is one regressor for each arm."""

from river.tree import HoeffdingTreeRegressor
from river.tree.splitter import QOSplitter


class RiverUplift:
    def __init__(self) -> None:
        regressor = HoeffdingTreeRegressor(
            leaf_prediction="mean", splitter=QOSplitter(radius=0.1), delta=0.01, tau=0.1
        )
        self._arms = [regressor.clone() for _ in range(2)]

    def learn_one(self, x: dict[str, float], w: int, y: float) -> None:
        self._arms[w].learn_one(x, y)

    def predict_one(self, x: dict[str, float]) -> float:
        control, treated = self._arms
        return treated.predict_one(x) - control.predict_one(x)
