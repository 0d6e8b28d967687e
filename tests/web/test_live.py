"""The live page and the status command, with real workers."""

import json
import time

from playwright.sync_api import expect

from liftstream.config import load_config
from liftstream.kafka import following
from liftstream.times import HOUR, wall_clock
from tests.support.app import liftstream, wait_for
from tests.support.events import START
from tests.web.served import Served, logged
from tests.web.shop import SETTINGS, Names, shop

PATIENCE = {"timeout": 120_000}
HTTP = {"http": {"port": 0}}


def send(app, assignments, outcomes):
    app.send(app.assignments, assignments)
    app.send(app.outcomes, outcomes)


def test_an_open_page_goes_from_nothing_to_results_and_says_when_it_is_cut_off(make_app, visit):
    app = make_app(SETTINGS | HTTP, partitions=(1, 1))
    served = Served(app.start())
    page = visit(served.address)
    expect(page.locator(".empty")).to_contain_text("No assignment has been used", **PATIENCE)

    assignments, outcomes = shop(5_000)
    app.send(app.assignments, assignments[:50])
    pending = page.locator(".pending")
    expect(pending).to_contain_text("when the input reaches 2023-11-14 22:15:40 UTC", **PATIENCE)
    expect(pending).to_contain_text(f"the first record of {app.outcomes!r}", **PATIENCE)

    send(app, assignments[50:], outcomes)
    expect(page.locator(".sentence")).to_contain_text("ten_off raises bought", **PATIENCE)
    expect(page.locator(".plot:has(.trace path)")).to_have_count(4, **PATIENCE)

    # A new experiment comes before the one that is open, which stays so.
    send(app, *shop(2_000, Names("<b>banner"), start=START + 5_000))
    expect(page.locator(".sentence")).to_have_count(2, **PATIENCE)
    banner, coupon = page.locator(".study").all()
    expect(banner.locator("h2")).to_have_text("<b>banner bought")
    expect(coupon.locator("header")).to_contain_text("5,000 units", **PATIENCE)
    last_drawn = coupon.locator(".plot").first.evaluate("(plot) => plot.data[2].x.at(-1)")
    assert last_drawn == served.view(experiment="coupon")["studies"][0]["time"].removesuffix("Z")

    served.worker.terminate()
    expect(page.locator("#pulse")).to_contain_text("Offline since", **PATIENCE)


def test_an_arm_loads_when_it_is_opened_behind_a_token(make_app, visit, monkeypatch):
    monkeypatch.setenv("PAGE_TOKEN", token := "0123456789abcdef")
    app = make_app(SETTINGS | {"http": {"port": 0, "token": "${PAGE_TOKEN}"}})
    first, second = shop(1_000, Names("a")), shop(1_000, Names("b"))
    send(app, sorted(first[0] + second[0], key=lambda each: each["time"]), first[1])
    served = Served(app.start()).ready()
    assert served.get("").status_code == 401
    wait_for(lambda: len(served.get("view.json", auth=("", token)).text.split("sentence")) == 3)
    page = visit(served.address, http_credentials={"username": "anyone", "password": token})
    arm = page.locator(".arm").first
    expect(arm.locator(".loading")).to_be_attached(**PATIENCE)
    arm.locator("summary").click()
    expect(arm.locator(".plot svg").first).to_be_visible(**PATIENCE)
    assert token not in served.worker.log.read_text()


def test_two_workers_of_one_file_take_two_ports_and_each_shows_everything(make_app):
    app = make_app(SETTINGS | HTTP)
    first = Served(app.start()).ready()
    app.configure(http={"port": first.client.base_url.port})
    second = Served(app.start()).ready()
    assert second.client.base_url.port == first.client.base_url.port + 1
    assert any("is in use" in line["event"] for line in logged(second.worker))

    shops = [shop(600, Names(name)) for name in "abcdef"]
    send(app, sorted((a for own, _ in shops for a in own), key=lambda a: a["time"]), shops[0][1])
    for served in (first, second):
        wait_for(lambda: sum(len(s["arms"]) for s in served.view()["studies"]) == 6)  # noqa: B023
        assert served.metrics()["liftstream_tasks", "learn"] == 1
        wait_for(lambda: served.view()["health"]["tally"]["assignments"]["used"] == 3_600)  # noqa: B023


def test_status_needs_no_server_nor_the_estimates_topic(make_app, monkeypatch):
    app = make_app(SETTINGS | {"output": {"format": "msgpack"}})
    assert "No worker of" in liftstream("status", app.config).stderr
    assignments, outcomes = shop(4_000, Names(arm="[red]\x1b[2J"))
    send(app, [*assignments, b"litter"], outcomes)
    last_line = app.run(until=START + 3_899)
    assert "serving" not in [line["event"] for line in logged(app.workers[0])]
    app.admin.delete_topics([f"{app.name}.estimates"])[f"{app.name}.estimates"].result()

    told = liftstream("status", app.config).stdout
    assert r"[red]\x1b[2J raises bought by" in told
    assert "nothing unrecorded chose the arm" in told
    assert "200 are open" in told
    assert "gains most" in liftstream("status", app.config, "--experiment", "coupon").stdout
    assert (
        "Did you mean 'coupon'" in liftstream("status", app.config, "--experiment", "cupon").stderr
    )

    view = json.loads(liftstream("status", app.config, "--json", "--experiment", "coupon").stdout)
    assert view["health"]["tally"].items() <= last_line.items()
    assert view["health"]["tally"]["assignments"]["unreadable"] == 1
    history = view["studies"][0]["arms"][0]["details"]["history"]
    assert (len(history) > 15, history[-1]["n"], view["notices"]) == (True, 3_800, [])

    app.producer.produce(f"{app.name}.internal.status", b"foreign", b"key")
    app.producer.flush()
    monkeypatch.setattr(following, "wall_clock", lambda: wall_clock() + 3 * HOUR)
    foreign, stale = following.current_view(load_config(app.config)).notices
    assert "cannot be read" in foreign
    assert "No worker has reported on the join for 3 hours" in stale


def test_names_too_long_for_one_message_stop_no_worker(make_app):
    app = make_app(SETTINGS | {"estimators": ["aipw"], "partitions": 1})
    assignments, outcomes = shop(1_000)
    for number, assignment in enumerate(assignments[:400]):
        assignment["features"] = {str(number % 10) * 110_000: number}
    crowd = [
        {"unit": 1, "experiment": f"{number:0>1000}", "arm": "a", "time": START + 2_000}
        for number in range(600)
    ]
    send(app, assignments + crowd, outcomes)
    app.run(until=START + 1_500)
    assert "ten_off raises bought" in liftstream("status", app.config).stdout


def test_a_live_input_is_told_how_long_to_wait(make_app):
    metrics = {"bought": {"event": "purchase", "aggregate": "any", "window": "7d"}}
    app = make_app({"metrics": metrics} | HTTP)
    app.send(app.assignments, shop(10, start=int(time.time()) - 10)[0])
    served = Served(app.start()).ready()
    (study,) = wait_for(lambda: served.view()["studies"])
    assert "which is in 7 days" in study["pending"]
