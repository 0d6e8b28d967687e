"""Each kernel against a plain statement of its formula."""

import numpy as np
import pytest
from numba import njit

from liftstream.learn.encoder import Encoder
from liftstream.learn.evaluation.boxes import Limits, inside, partition
from liftstream.learn.monitors.contrasts import tick_levels
from liftstream.learn.nuisance import Observed, _newton
from liftstream.learn.stretches import survey
from liftstream_plugins.forest.buffer import Buffer, Rows
from liftstream_plugins.forest.ensemble import HonestTrees
from liftstream_plugins.forest.growth import FINE_ROWS, grow
from liftstream_plugins.forest.trees import BLOCK, VECTOR, bare_trees, fill
from liftstream_plugins.lanes import add_products, four
from liftstream_plugins.spline import Spline, gram
from liftstream_plugins.splitting import Splitting

ROWS = 2_000


@pytest.fixture
def x():
    """Two numbers, the second often missing, and a text."""
    rng = np.random.default_rng(0)
    raw = np.column_stack([rng.normal(size=(ROWS, 2)), rng.integers(4, size=ROWS)])
    raw[rng.random(ROWS) < 0.2, 1] = np.nan
    encoder = Encoder()
    encoder.extend(raw, [("a", False), ("b", False), ("c", True)])
    return encoder.encode(raw)


def noise(seed=1):
    return np.random.default_rng(seed).normal(size=ROWS)


def leaf(trees, tree, bins):
    node = 0
    while trees.children[tree, node] != node:
        low, span = int(trees.lows[tree, node]), int(trees.spans[tree, node])
        is_inside = low <= bins[trees.features[tree, node]] < low + span
        node = int(trees.children[tree, node]) + int(is_inside)
    return node


def test_a_bin_counts_the_edges_at_or_below_a_value(x):
    expected = np.searchsorted(x.edges[1, 1:], x.values[:, 1], side="right")
    assert np.array_equal(x.bins[:, 1], np.where(np.isnan(x.values[:, 1]), 0, expected))


def test_shares_are_those_of_each_side_of_a_change():
    w = np.r_[np.zeros(230, int), np.tile([1, 2, 2, 2], 100)][:300]
    shares, _, begin = survey(w, np.full(300, np.nan), 0, 3)
    assert begin == 230
    assert (shares[:230] == [1, 0, 0]).all()
    assert (shares[230:] == np.bincount(w[230:]) / 70).all()


@pytest.mark.parametrize("wide", [0, 48])
def test_the_spline_sums_and_evaluates_its_hat_functions(x, wide, monkeypatch):
    monkeypatch.setattr(gram, "WIDE", wide)
    spline, y, weight = Spline(0), x.values[:, 0] ** 2 + noise(), np.abs(noise(2))
    spline.learn(x, y, weight)
    design = np.zeros((ROWS, len(spline.coefficients)))
    for column, size in enumerate(spline.basis.sizes):
        slots, values = spline.basis.members[column, :size], x.values[:, column]
        for k, slot in enumerate(slots):
            hat = np.nan_to_num(np.interp(values, spline.basis.knots[slots], np.eye(size)[k]))
            design[:, slot] = values == k + 1 if x.is_text[column] else hat
    assert spline.gram + spline.gram.T == pytest.approx(design.T @ (weight[:, None] * design))
    assert spline.moments == pytest.approx(np.array([weight, weight * (y - y[0])]) @ design)
    assert spline.predict(x) == pytest.approx(spline.intercept + design @ spline.coefficients)


def test_the_spline_keeps_a_signal_and_shrinks_noise_away(x):
    truth = np.sin(2 * x.values[:, 0]) + np.isnan(x.values[:, 1]) + (x.bins[:, 2] == 2)
    signal, nothing = Spline(0), Spline(0)
    signal.learn(x, truth + noise(), np.ones(ROWS))
    nothing.learn(x, noise(), np.ones(ROWS))
    assert np.std(signal.predict(x) - truth) < 0.12
    assert np.std(nothing.predict(x)) < 0.03  # least squares would leave 0.11


@pytest.mark.parametrize("new", [lambda: Spline(0), lambda: HonestTrees(0)])
def test_a_row_of_no_weight_leaves_no_trace(x, new):
    y, kept, masked, cut = x.values[:, 0] + noise(), noise(2) > 0, new(), new()
    masked.learn(x, y, kept.astype(float))
    cut.learn(x[kept], y[kept], np.ones(kept.sum()))
    assert np.array_equal(masked.predict(x), cut.predict(x))


@pytest.mark.parametrize("column", range(3))
def test_each_split_is_the_best_of_all_ranges(x, column):
    signals = [x.values[:, 0] > 0.3, ~(x.values[:, 1] < 0.5), x.bins[:, 2] == 3]
    y, weight, (trees, sums) = signals[column] + noise(), np.abs(noise(2)), bare_trees(1)
    rows, counts = Rows.of(x.bins, y, weight), np.arange(ROWS, dtype=np.uint8) % 8
    splitting, rng = Splitting(20, 0.5, 1.0, 4, 3), np.random.default_rng(0)
    grow(trees, sums, 0, rows, counts, x, splitting, rng)
    y, weight = rows.y.astype(float), rows.weight.astype(float) * counts
    ranges = [x.bins[:, 2] == level for level in range(5)] + [
        (low <= bins) & (bins <= high)
        for bins in x.bins.T[:2]
        for low in (0, 1)
        for high in range(256)
    ]

    def gain(side, within):
        sides, mean = (within & side, within & ~side), weight[within] @ y[within]
        if min(each.sum() for each in sides) < 10:
            return 0
        return sum(
            (weight[s] @ (y[s] - mean / weight[within].sum())) ** 2 / weight[s].sum() for s in sides
        )

    def checked(node, within):
        """Later nodes' histograms are what is left of earlier ones."""
        if within.sum() < FINE_ROWS or (child := int(trees.children[0, node])) == node:
            return 0
        place = x.bins[:, trees.features[0, node]].astype(int) - trees.lows[0, node]
        chosen = (place >= 0) & (place < trees.spans[0, node])
        assert gain(chosen, within) == pytest.approx(max(gain(r, within) for r in ranges))
        return 1 + checked(child, within & ~chosen) + checked(child + 1, within & chosen)

    assert trees.features[0, 0] == column
    assert checked(0, counts > 0) >= 4


def test_rows_reach_the_leaves_that_the_rules_name(x):
    forest, y = HonestTrees(0, n_trees=3), 3 * x.values[:, 0] + x.bins[:, 2] + noise()
    forest.learn(x, y, np.ones(ROWS))
    leaves = np.array([[leaf(forest.trees, tree, bins) for bins in x.bins] for tree in range(3)])
    assert len(set(leaves[0])) > 10
    values = np.take_along_axis(forest.trees.values, leaves, axis=1).mean(axis=0)
    assert forest.predict(x) == pytest.approx(forest.origin + forest.unit * values)
    _, sums = bare_trees(3)
    counts, rows = np.arange(ROWS, dtype=np.uint8) % 3, Rows.of(x.bins, y, np.abs(noise(2)))
    fill(forest.trees, np.array([1]), rows, counts[None], sums.leaves)
    y, weight = rows.y.astype(float), rows.weight.astype(float)
    for k, terms in enumerate([weight, weight * y, weight * y * y, 1]):
        assert sums.leaves[1, :, k] == pytest.approx(np.bincount(leaves[1], counts * terms, 255))


def test_a_row_reaches_the_same_leaves_alone_as_in_a_vector_or_a_later_block(x):
    forest, y = HonestTrees(0, n_trees=3), 3 * x.values[:, 0] + x.bins[:, 2] + noise()
    forest.learn(x, y, np.ones(ROWS))
    alone = np.array([forest.predict_with_error(x[[row]]) for row in range(100)])[..., 0]
    for count in (VECTOR - 1, VECTOR + 1, 2 * BLOCK + VECTOR + 5):
        rows = np.arange(count) % 100
        assert np.array_equal(np.transpose(forest.predict_with_error(x[rows])), alone[rows])


def test_leaves_are_honest(x):
    """Filled by the rows that chose them, leaves on pure noise would follow that noise."""
    forest, y = HonestTrees(0, n_trees=2, grace_period=10), noise()
    forest.learn(x, y, np.ones(ROWS))
    filled = forest.sums.leaves[:, :, 3].sum(axis=1)
    assert filled == pytest.approx([ROWS, ROWS], rel=0.1)  # half the rows, twice each
    assert np.corrcoef(forest.predict(x), y)[0, 1] < 0.25


def test_the_buffer_holds_the_latest_rows_as_columns_are_added():
    buffer, added = Buffer(), 0
    for width in [200] * 5 + [201] * 3:
        y = np.arange(added, added := added + 3_000, dtype=float)
        buffer.add(Rows.of(np.repeat((y % 250).astype(np.uint8)[:, None], width, axis=1), y, y))
    bins, y, _ = buffer.rows
    assert sorted(y) == list(range(14_000, 24_000))
    assert np.array_equal(bins[0], y % 250)
    assert np.array_equal(bins[200], np.where(y < 15_000, 0, y % 250))


def test_lanes_are_rounded_as_plain_code_is():
    @njit
    def add(sums, terms):
        add_products(sums, 3, four(terms, 0), four(terms, 1))

    sums, terms = noise()[:10].reshape(2, 5), noise(2)[:8].reshape(2, 4)
    expected = sums.ravel() + np.r_[0, 0, 0, terms[0] * terms[1], 0, 0, 0]
    add(sums, terms)
    assert np.array_equal(sums.ravel(), expected)


@pytest.mark.parametrize("column", range(3))
def test_a_cut_into_boxes_explains_the_most(x, column):
    signals = [x.values[:, 0] > 0.3, ~(x.values[:, 1] < 0.5), x.bins[:, 2] == 3]
    target = signals[column] + noise()

    def explained(side):
        total = (target[side] - target.mean()).sum()
        return total**2 / max(side.sum() * (~side).sum(), 1) * (10 <= side.sum() <= ROWS - 10)

    sides = [x.bins[:, 2] == level for level in range(5)]
    sides += [
        (low <= b) & (b <= high) for b in x.bins.T[:2] for low in (0, 1) for high in range(256)
    ]
    box, _ = partition(x, target, Limits(boxes=2, columns=1, rows=10, gain=0))
    assert explained(inside(box, x.bins)) == pytest.approx(max(map(explained, sides)))


def test_a_newton_step_regresses_the_working_response_of_two_live_arms(x):
    rng = np.random.default_rng(0)
    w, shares, tilt = rng.integers(3, size=ROWS), rng.random((ROWS, 3)), rng.normal(size=(ROWS, 3))
    shares[:100, 2] = 0
    response, weight = _newton(Observed(x, w, noise(), shares), tilt)[1]
    used, odds = (w != 1) & (shares[:, 2] > 0), shares[:, 2] / shares[:, 0] * np.exp(tilt[:, 2])
    e = odds / (1 + odds)
    assert weight == pytest.approx(e * (1 - e) * used)
    assert (weight * (response - tilt[:, 2])) == pytest.approx(((w == 2) - e) * used)


def test_a_ticks_level_is_the_mean_of_its_rows():
    levels = tick_levels(np.array([1.0, 3, 5, 1, 2, 6]), np.array([7, 7, 8, 10, 10, 10]))
    assert levels.tolist() == [2, 2, 5, 3, 3, 3]
