"""River models as base learners, and the signing of their state."""

import pickle

import numpy as np
import pytest

from benchmarks import streams
from liftstream import Model
from liftstream.errors import InputError, PluginWarning, StateError
from liftstream.learn.encoder import Encoder
from liftstream.learn.predictor import Predictor
from liftstream.plugin import Signer, learner

VARIABLE, KEY = "LIFTSTREAM_SIGNING_KEY", "a key for these tests alone"
PIPELINE = "preprocessing.StandardScaler | linear_model.LinearRegression(optim.SGD(0.003))"


@pytest.fixture(autouse=True)
def key(monkeypatch):
    monkeypatch.setenv(VARIABLE, KEY)


def model_of(text):
    return Model("dr-learner", learner={"name": "river", "model": text})


def test_a_pipeline_learns_from_raw_features():
    x, w, y, tau = streams.gaussian(np.random.default_rng(0), 3_000)
    model, raw = model_of(PIPELINE), x * [1e6, 1e-4, 1, 1] + [1.8e9, 0, 0, 0]
    model.learn_many(raw, w, 1e4 * y)
    assert np.sqrt(np.mean((model.predict_many(raw) / 1e4 - tau) ** 2)) < 0.35


@pytest.mark.parametrize("text", [PIPELINE, "linear_model.BayesianLinearRegression"])
def test_weights_count_whether_or_not_the_model_takes_them(text):
    raw, encoder, y = np.arange(4_000)[:, None] // 2 % 2.0, Encoder(), np.arange(4_000) % 2.0
    encoder.extend(raw, [("a", True)])
    x, river = encoder.encode(raw), learner({"name": "river", "model": text}, 0)
    river.learn(x[:2], y[:2], np.ones(2))
    river.learn(x, y, 1 + 3 * y)
    assert river.predict(x[:1]) == pytest.approx(0.8, abs=0.05)


def test_a_scaler_does_not_erase_a_text():
    raw, encoder = np.arange(3_000)[:, None] % 2.0, Encoder()
    encoder.extend(raw, [("a", True)])
    x, river = encoder.encode(raw), learner({"name": "river", "model": PIPELINE}, 0)
    river.learn(x, raw[:, 0], np.ones(3_000))
    assert river.predict(x[:2]) == pytest.approx([0, 1], abs=0.05)


def test_the_first_rows_do_not_fix_the_intercept():
    x, river = Encoder().encode(np.empty((1_000, 0))), learner("river", 0)
    river.learn(x[:2], np.array([0.0, 1.0]), np.ones(2))
    river.learn(x, np.full(1_000, 3.0), np.ones(1_000))
    assert river.predict(x[:1]) == pytest.approx(3, abs=0.05)


@pytest.mark.parametrize("text", [PIPELINE, "forest.ARFRegressor(n_models=2)"])
def test_restoring_and_looking_change_no_prediction(text):
    x, w, y, _ = streams.gaussian(np.random.default_rng(0), 700)
    whole, cut = model_of(text), model_of(text)
    whole.learn_many(x, w, y)
    cut.learn_many(x[:550], w[:550], y[:550])
    cut.predict_many(x[:20])
    cut = Model.from_bytes(cut.to_bytes())
    cut.learn_many(x[550:], w[550:], y[550:])
    assert np.array_equal(cut.predict_many(x[:50]), whole.predict_many(x[:50]))


def test_state_loads_only_with_the_key_which_it_does_not_hold(monkeypatch):
    model = model_of(PIPELINE)
    model.learn_many(*streams.gaussian(np.random.default_rng(0), 300)[:3])
    stored = {Model.from_bytes: model.to_bytes(), Predictor.from_bytes: model.predictor_bytes()}
    for load, data in stored.items():
        assert KEY.encode() not in data
        monkeypatch.setenv(VARIABLE, "another key of enough length")
        with pytest.raises(StateError, match="not signed with this"):
            load(data)
        monkeypatch.delenv(VARIABLE)
        with pytest.raises(InputError, match=VARIABLE):
            load(data)


def test_without_a_long_key_it_refuses_at_start(monkeypatch):
    monkeypatch.setenv(VARIABLE, "short")
    with pytest.raises(InputError, match="at least 16 characters"):
        model_of(PIPELINE)


def test_unsigned_bytes_are_never_unpickled(tmp_path):
    class Touch:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    signer, content = Signer("one"), pickle.dumps(Touch())
    for data in (content, signer.dumps(1)[:32] + content, Signer("another").dumps(Touch()), b""):
        with pytest.raises(StateError):
            signer.loads(data)
    assert not (tmp_path / "ran").exists()
    signer.loads(signer.dumps(Touch()))
    assert (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "text",
    [
        "open({path!r}, 'w')",
        "linear_model.LinearRegression(l2=open({path!r}, 'w'))",
        "compose.FuncTransformer(lambda x: open({path!r}, 'w')) | linear_model.LinearRegression",
        "compose.pipeline.io.open({path!r}, 'w')",
        "stream.Cache({path!r})",
        "linear_model.LogisticRegression",
        "preprocessing.StandardScaler",
        "linear_model.LinearRegression(",
    ],
)
def test_the_text_can_name_only_a_river_regressor(text, tmp_path):
    with pytest.raises(InputError, match=r"River model|a regressor"):
        model_of(text.format(path=str(tmp_path / "ran")))
    assert not (tmp_path / "ran").exists()


def test_divergence_is_an_error_and_not_a_score():
    model = model_of("linear_model.LinearRegression(optim.SGD(5))")
    x, w, y, _ = streams.gaussian(np.random.default_rng(0), 300)
    with pytest.warns(PluginWarning, match="diverged"):
        model.learn_many(x, w, y)
    with pytest.raises(InputError, match="diverged"):
        model.predict_many(x)
