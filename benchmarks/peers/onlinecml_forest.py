"""OnlineCML's forest, with the settings of its tutorial."""

from onlinecml.forests import OnlineCausalForest


def onlinecml_forest() -> OnlineCausalForest:
    return OnlineCausalForest(n_trees=20, grace_period=100, delta=0.01, max_depth=4, seed=0)
