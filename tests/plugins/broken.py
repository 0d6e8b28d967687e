"""A sound estimator and a sound learner, and subclasses with one fault each."""

import numpy as np

from liftstream.plugin import Estimate, Estimator, Explanation, Learner


class Sound(Estimator):
    def __init__(self, seed):
        super().__init__(seed)
        self.sums, self.noise = np.zeros((3, 2)), 0.0

    def learn(self, batch):
        for arm in range(1, batch.arms):
            score, weight = batch.contrast(arm)
            self.sums[arm] += (weight * score).sum(), weight.sum()

    def mean(self, arm):
        total, weight = self.sums[arm]
        return total / weight + self.noise if weight else np.nan

    def predict(self, x, arm):
        return np.full(len(x), self.mean(arm)) if self.sums[arm, 1] else None

    def effect(self, arm):
        return Estimate(self.mean(arm))


def also_learning(fault):
    """A sound estimator that runs ``fault(self, batch)`` after each batch."""

    def learn(self, batch):
        Sound.learn(self, batch)
        fault(self, batch)

    return type(fault.__name__, (Sound,), {"learn": learn})


class Backwards(Sound):
    def mean(self, arm):
        return -super().mean(arm)


class OneModelForAllArms(Sound):
    def mean(self, arm):
        return super().mean(1)


class Biased(Sound):
    def effect(self, arm):
        return Estimate(self.mean(arm) + 0.5)


class Overconfident(Sound):
    def effect(self, arm):
        return Estimate(mean := self.mean(arm), 0.0, *[mean] * 2 * int(np.isfinite(mean)))


class Wild(Sound):
    def predict(self, x, arm):
        if (uplift := super().predict(x, arm)) is not None and x.names:
            return uplift + np.where(x.bins[:, 0] % 2, 3, -3)
        return uplift


class Mute(Estimator):
    def learn(self, batch):
        pass


class Unbuildable(Sound):
    def __init__(self, seed):
        raise KeyError("size")


class Columnar(Sound):
    def predict(self, x, arm):
        return np.zeros((len(x), 1))


@also_learning
def centres_in_place(self, batch):
    batch.y[:] -= 1


@also_learning
def unlocks_its_inputs(self, batch):
    batch.y.flags.writeable = True
    batch.y[:] = 0


@also_learning
def sorts_the_names(self, batch):
    batch.x.names.sort()


@also_learning
def unseeded(self, batch):
    self.noise = 1e-9 * np.random.default_rng().random()


class SharesAGenerator(Sound):
    def __init__(self, seed):
        super().__init__(seed)
        SharesAGenerator.rng = np.random.default_rng(seed)

    def learn(self, batch):
        super().learn(batch)
        self.noise = 1e-9 * self.rng.random()


class ChangedByPredicting(Sound):
    def predict(self, x, arm):
        self.sums[arm] *= 0.99
        return super().predict(x, arm)


class TwoMinds(Sound):
    def predict_with_error(self, x, arm):
        return np.zeros(len(x)), None


class ExplainsInProse(Sound):
    def explain(self, columns, arm):
        return "It works."


class ChangedByItsEffect(Sound):
    def effect(self, arm):
        self.sums[arm] *= 0.99
        return super().effect(arm)


class ChangedByExplaining(Sound):
    def explain(self, columns, arm):
        self.sums[arm] *= 0.99
        return Explanation()


@also_learning
def hides_state(self, batch):
    self._batches = getattr(self, "_batches", 0) + 1
    self.noise = 1e-9 * self._batches


@also_learning
def keeps_an_object(self, batch):
    self.rng = np.random.default_rng(0)


class CountsOnTuples(Sound):
    def learn(self, batch):
        super().learn(batch)
        self.noise += 1e-9 * (getattr(self, "pair", (1, 2)) == (1, 2))
        self.pair = (1, 2)


class ForgetsItsChanges(Sound):
    _changed = False

    def adapt(self, arm):
        self._changed = True

    def learn(self, batch):
        self.sums *= 0.5 if self._changed else 1
        super().learn(batch)


class PublishesNoErrors(Sound):
    rows = 1

    def learn(self, batch):
        super().learn(batch)
        self.rows += len(batch)

    def predict_with_error(self, x, arm):
        return self.predict(x, arm), np.full(len(x), self.rows**-0.5)

    def scoring_state(self):
        return {"sums": self.sums}


class CentresWhatItScores(Sound):
    def predict(self, x, arm):
        if (uplift := super().predict(x, arm)) is not None and x.bins.size:
            return uplift + 1e-4 * (x.bins[:, 0] - x.bins[:, 0].mean())
        return uplift


@also_learning
def sums_holes(self, batch):
    self.noise += 0 * batch.x.values.sum()


@also_learning
def needs_both_arms(self, batch):
    if len(batch) > 1:
        self.noise += 0 / (int((batch.w == 0).sum()) * int((batch.w == 1).sum()))


@also_learning
def needs_a_row(self, batch):
    self.last = batch.y[-1]


@also_learning
def fixes_its_width(self, batch):
    self.totals = getattr(self, "totals", 0) + batch.x.bins.sum(axis=0)


@also_learning
def fixes_its_arms(self, batch):
    self.arms = getattr(self, "arms", batch.arms)
    self.sums[self.arms :] = 0


@also_learning
def hoards(self, batch):
    self.arms = np.append(getattr(self, "arms", np.empty(0, np.uint8)), batch.w.astype(np.uint8))


class Mean(Learner):
    def __init__(self, seed):
        super().__init__(seed)
        self.total = self.weight = 0.0

    def learn(self, x, y, weight):
        self.total += (weight * y).sum()
        self.weight += weight.sum()

    def predict(self, x):
        return np.full(len(x), self.total / (self.weight or 1))


class IgnoresWeights(Mean):
    def learn(self, x, y, weight):
        super().learn(x, y, np.ones(len(y)))


class NoneUntilTaught(Mean):
    def predict(self, x):
        return super().predict(x) if self.weight else None
