"""The rule for an address that other machines can reach, tested without listening on one."""

import time

import pytest
from starlette.testclient import TestClient

from liftstream import Scorer
from liftstream.errors import InputError
from liftstream.kafka.following import Follower
from liftstream.kafka.vitals import Pulse, Vitals
from liftstream.web.app import Endpoints
from liftstream.web.hosting import serving
from tests.support.stages import make_config
from tests.web.shop import SETTINGS

TOKEN = "0123456789abcdef"


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "192.0.2.1", "worker.example"])
def test_only_loopback_may_go_without_a_token(host):
    with pytest.raises(InputError, match=r"http\.token: other machines can reach"):
        make_config(**SETTINGS, http={"host": host})


@pytest.mark.parametrize(("value", "words"), [(None, "has no PAGE_TOKEN"), ("", "at least 16")])
def test_a_token_that_is_missing_or_short_stops_the_start(monkeypatch, value, words):
    if value is not None:
        monkeypatch.setenv("PAGE_TOKEN", value)
    config = make_config(**SETTINGS, http={"port": 0, "token": "${PAGE_TOKEN}"})
    with pytest.raises(InputError, match=words), serving(config, Vitals()):
        pass


def test_results_and_scoring_need_the_token_and_probes_do_not(kafka):
    http = {"host": "0.0.0.0", "token": TOKEN}
    config = make_config(**SETTINGS, http=http, kafka={"bootstrap.servers": kafka})
    with Scorer(config, wait=False) as scorer:
        pulse = Pulse("restoring", time.monotonic(), b"")
        app = Endpoints(config.http, Follower(config), scorer, pulse).app()
        client = TestClient(app, base_url="http://worker.example")
        for path, code in {"/healthz": 200, "/readyz": 503, "/metrics": 200}.items():
            assert client.get(path).status_code == code
        for given in ("", "Bearer", f"Bearer {TOKEN}0", "Basic !", "Basic YQ", TOKEN):
            for method, path in (("GET", "/"), ("GET", "/view.json"), ("POST", "/score")):
                refused = client.request(method, path, headers={"authorization": given})
                assert refused.status_code == 401
        assert client.get("/", headers={"authorization": f"Bearer {TOKEN}"}).status_code == 200
        assert client.get("/", auth=("anyone", TOKEN)).status_code == 200
        assert client.post("/score", auth=("", TOKEN)).status_code == 503  # no model is read yet
