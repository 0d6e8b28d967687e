import numpy as np

from liftstream import Model


def taught(x, w, y, *given, split=None, **settings):
    model = Model("aipw", **settings)
    model.learn_many(x, w, y, *given, split=split)
    return model


def drawn(make, rows, seed=0, **settings):
    return taught(*make(np.random.default_rng(seed), rows)[:3], **settings)


def kinds(model):
    return [alert.kind for alert in model.alerts]


def trial(rows, seed=0, share=0.5):
    """A generator, two features, arms, noise, and each row's place."""
    rng = np.random.default_rng(seed)
    x, w = rng.normal(size=(rows, 2)), (rng.random(rows) < share).astype(int)
    return rng, x, w, rng.normal(size=rows), np.arange(rows)
