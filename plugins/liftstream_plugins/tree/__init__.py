"""The causal Hoeffding tree."""

from liftstream.plugin import Comparison, PerTreatment
from liftstream_plugins.splitting import checked
from liftstream_plugins.tree.hoeffding import HoeffdingTree


class Tree(PerTreatment):
    """Uplift from one tree, which can be read as rules with an effect and an interval each."""

    def __init__(
        self,
        seed: int,
        grace_period: int = 200,
        delta: float = 0.05,
        tie_threshold: float = 0.2,
        max_depth: int = 6,
        mtry: int = 0,
    ) -> None:
        super().__init__(seed)
        self._splitting = checked(grace_period, delta, tie_threshold, max_depth, mtry)

    def new_comparison(self, seed: int) -> Comparison:
        return Comparison(HoeffdingTree(seed, self._splitting))
