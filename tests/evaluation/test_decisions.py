"""What following the scores is worth, and where they have no data to stand on."""

import numpy as np
import pytest

from benchmarks.evaluation import closed_loop
from liftstream import Model
from liftstream.errors import InputError


def test_when_scores_choose_the_arms_intervals_cover_and_targeting_beats_treating_all():
    loops = [closed_loop(seed, rows=12_000) for seed in range(6)]
    # One miss in six is no surprise of a 95% interval; two would be.
    assert sum(loop.effect_covered for loop in loops) >= 5
    assert sum(loop.gain_covered for loop in loops) >= 5
    assert all(loop.gain_shown for loop in loops)
    assert all(0.2 < loop.earned < 0.307 for loop in loops)  # the latter needs the true uplifts


def coupons(rows=20_000):
    """The small coupon adds 1 to everyone; the large one 4 for members, and -1 for others."""
    rng = np.random.default_rng(0)
    member, w = rng.random(rows) < 0.5, rng.integers(3, size=rows)
    y = 10 + (w == 1) + (w == 2) * np.where(member, 4, -1) + rng.normal(size=rows)
    return {"member": member}, w, y


def test_following_the_scores_is_valued_against_each_arm_net_of_cost():
    model = Model()
    model.use_cost({1: 1.5, 2: 2})
    model.learn_many(*coupons())
    assert model.best_arms({"member": [False, True]}).tolist() == [0, 2]
    truths = zip([10, 9.5, 9.5], [0.5, 0, 0.5], strict=True)
    for single, (value, share) in zip(model.evaluation().policy, truths, strict=True):
        assert single.gain.low < 11 - value < single.gain.high < 11.1 - value
        assert (single.value, single.share) == pytest.approx((value, share), abs=0.05)


def test_scores_that_always_choose_one_arm_add_nothing_to_it():
    model = Model()
    model.use_cost({1: 50, 2: 50})
    model.learn_many(*coupons(3_000))
    control = model.evaluation().policy[0]
    assert (control.share, control.gain.low, control.gain.high) == (1, 0, 0)


def test_a_new_cost_is_not_mixed_with_the_old():
    model, (x, w, y) = Model(), coupons(4_000)
    model.learn_many(x, w, y)
    model.use_cost({1: 0, 3: 9})
    assert model.evaluation().policy[2].rows > 2_000
    model.use_cost({2: 1})
    assert model.evaluation().policy == []
    model.learn_many(x, w, y)
    assert model.evaluation().policy[2].value == pytest.approx(10.5, abs=0.15)


@pytest.mark.parametrize("cost", [1.5, [0, 1], {"small": 1}, {1: "1"}, {1: np.nan}, {-1: 1}])
def test_a_cost_must_be_numbers_by_arm(cost):
    with pytest.raises(InputError, match="cost"):
        Model().use_cost(cost)


def assigned(chance, rows=20_000):
    """A model of units that are treated with ``chance(x)``, and fresh units."""
    rng, model = np.random.default_rng(0), Model("dr-learner")
    x, fresh = rng.random((rows, 4)), rng.random((5_000, 4))
    w = rng.random(rows) < chance(x)
    model.learn_many(x, w, w + rng.normal(size=rows))
    return model, fresh


@pytest.mark.parametrize(
    ("chance", "flagged"),
    [
        (lambda x: 0.5 * (x[:, 0] < 0.7), 0.98),
        (lambda x: 0.5 * (abs(x[:, 0] - 0.5) > 0.1), 0.95),
        (lambda x: np.where((x[:, 0] > 0.6) & (x[:, 1] > 0.6), 1, 0.5), 0.95),
        (lambda x: 0.5 * (x[:, 0] + x[:, 1] < 1.2), 0.7),
    ],
    ids=["a threshold", "a band", "a corner", "a diagonal"],
)
def test_units_that_an_arm_is_never_given_to_are_flagged_for_that_arm(chance, flagged):
    model, x = assigned(chance)
    truth, said = np.column_stack([chance(x) == 1, chance(x) == 0]), model.no_data(x)
    assert said[truth].mean() > flagged
    assert said[~truth].mean() < 0.005


@pytest.mark.parametrize("chance", [lambda x: 0.97, lambda x: np.where(x[:, 0] > 0.5, 0.95, 0.05)])
def test_a_small_holdout_or_an_exploration_floor_is_data(chance):
    model, x = assigned(chance)
    assert not model.no_data(x).any()


def test_unmet_levels_missing_values_and_far_numbers_are_flagged():
    rng, model = np.random.default_rng(0), Model()
    shop = rng.choice(["a", "b", "tiny"], 3_000, p=[0.5, 0.49, 0.01])
    w = (rng.random(3_000) < 0.5) & (shop != "tiny")
    model.learn_many({"shop": shop, "age": rng.integers(18, 80, 3_000)}, w, rng.normal(size=3_000))
    units = [("a", 81), ("tiny", 30), ("new", 30), ("a", 200), ("a", None)]
    said = model.no_data([{"shop": shop, "age": age} for shop, age in units])
    assert said.tolist() == [[False, False], [False, True], *[[True, True]] * 3]


def test_a_hole_closes_once_the_arm_is_given_there():
    model, x = assigned(lambda x: 0.5 * (x[:, 0] < 0.7), rows=4_000)
    assert model.no_data(x).any()
    rng = np.random.default_rng(1)
    model.learn_many(x, rng.integers(2, size=len(x)), rng.normal(size=len(x)))
    assert not model.no_data(x).any()
