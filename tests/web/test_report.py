"""The page that ``replay`` and ``analyze`` write, in a real browser."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.support.app import liftstream
from tests.support.events import START
from tests.web.shop import METRICS, Names, report, shop

PANELS = [
    *("Effect over time", "Qini curve", "Uplift by decile", "Who responds", "Value of targeting"),
    *("Estimators compared", "Propensities by arm", "Every record's fate"),
]


def fits(page):
    """Whether nothing is wider than the window, or cut off by its card."""
    return page.evaluate(
        "[document.documentElement, ...document.querySelectorAll('.card')]"
        ".every((each) => each.scrollWidth <= each.clientWidth)"
    )


@pytest.fixture(scope="module")
def replayed(tmp_path_factory):
    return report(tmp_path_factory.mktemp("replay"), *shop(8_000), until=START + 7_899)


@pytest.mark.parametrize("width", [1280, 360])
def test_the_report_shows_the_published_figures_in_every_panel(replayed, visit, width):
    page = visit(replayed.as_uri(), width)
    final = json.loads(replayed.with_name("estimates.jsonl").read_text().splitlines()[-1])
    size, low, high = (f"{100 * final[key]:.1f}" for key in ("estimate", "low", "high"))
    expect(page.locator(".sentence")).to_contain_text(
        f"ten_off raises bought by {size} percentage points (95% interval {low} to {high})"
    )
    expect(page.locator(".caveat")).to_contain_text("nothing unrecorded chose the arm")
    expect(page.locator("h3")).to_have_text(PANELS)
    expect(page.locator(".plot:has(.trace path)")).to_have_count(4)
    drawn = page.evaluate("document.querySelector('.plot').data[2].y")
    assert len(drawn) > 20
    assert drawn[-1] == pytest.approx(100 * final["estimate"], rel=1e-3)
    expect(page.locator("tr", has_text="gains most").first).to_contain_text("channel is")
    expect(page.locator("#health .figures")).to_contain_text(re.compile(r"Open windows\s*200\b"))
    expect(page.locator("#fates tr", has_text="used")).to_contain_text("8,000")
    assert fits(page)


def test_names_stay_text(tmp_path, visit):
    markup = "</script></style>'\"><img src=x onerror=alert(1)><a href=/b>{{7*7}}%{y}$x$&amp;"
    names = Names(*(f"{each}{markup}" for each in "ecaf"), (f"1{markup}", "W" * 150))
    settings = {"experiments": {names.experiment: {"control": names.control}}}
    settings["metrics"] = {f"m{markup}": METRICS["bought"]}
    path = report(tmp_path, *shop(8_000, names, change_at=3_000), START + 9_000, **settings)
    changed = visit(path.as_uri(), 360)
    expect(changed.locator(".alerts")).to_contain_text(names.feature)
    path = report(tmp_path, *shop(6_000, names), START + 9_000, **settings)
    steady = visit(path.as_uri(), 360)
    expect(steady.locator("tr", has_text="gains most").first).to_contain_text(names.feature)
    for page in (changed, steady):
        expect(page.locator("h2").first).to_have_text(f"{names.experiment} m{markup}")
        expect(page.locator(".sentence")).to_contain_text(names.arm)
        expect(page.locator(".legend").last.locator("li")).to_have_text([names.control, names.arm])
        expect(page.locator(".plot:has(.trace path)")).to_have_count(4)
        assert not page.locator("img, a[href='/b'], .plot a").count()
        assert not page.locator(".plot[data-figure*=onerror]").count()
        assert fits(page)


def test_the_policy_stops_a_script_that_got_in(replayed, chromium, tmp_path):
    tampered = tmp_path / "tampered.html"
    script = "<main><script>document.title = 'ran'</script>"
    tampered.write_text(replayed.read_text().replace("<main>", script, 1))
    page = chromium.new_page()
    page.goto(tampered.as_uri())
    assert page.title() == "shop · liftstream"


def test_it_says_why_there_is_no_result(tmp_path, visit):
    page = visit(report(tmp_path, *shop(50), until=START + 60).as_uri())
    expect(page.locator(".pending")).to_contain_text("closes at about 2023-11-14 22:15:00 UTC")
    assert not page.locator(".sentence").count()


def test_without_an_estimator_of_the_effect_it_says_so_and_still_judges_the_scores(tmp_path, visit):
    page = visit(report(tmp_path, *shop(3_000), START + 4_000, estimators=["t-learner"]).as_uri())
    expect(page.locator(".sentence")).to_contain_text("No working estimator reports")
    expect(page.get_by_role("img", name="The Qini curve").locator("svg").first).to_be_visible()


def test_among_many_experiments_one_is_found_and_opened(tmp_path, visit):
    shops = [shop(700, Names(f"test-{number}"), seed=number) for number in range(6)]
    assignments = [each for own, _ in shops for each in own]
    page = visit(report(tmp_path, assignments, shops[4][1], START + 900).as_uri())
    page.get_by_role("searchbox").fill("TEST-4")
    study = page.locator(".study:visible")
    assert not study.locator(".plot svg").count()
    study.locator(".arm > summary").click()
    expect(study.locator(".plot svg").first).to_be_visible()
    expect(study.locator(".sentence")).to_contain_text("ten_off raises bought")


def test_analyze_writes_the_same_page_and_never_over_its_table(tmp_path, visit):
    assignments, outcomes = shop(4_000)
    buyers = {outcome["unit"] for outcome in outcomes}
    rows = (f"{a['arm']},{a['features']['channel']},{a['unit'] in buyers}\n" for a in assignments)
    (tmp_path / "t.csv").write_text("arm,channel,bought\n" + "".join(rows))
    command = ["analyze", "t.csv", "--arm", "arm", "--outcome", "bought", "--features", "channel"]
    command += ["--json", "--report"]
    assert "--report" in liftstream(*command, "t.csv", cwd=tmp_path).stderr
    result = liftstream(*command, "new/report.html", cwd=tmp_path)
    (estimate,) = json.loads(result.stdout)["estimates"]
    page = visit((tmp_path / "new/report.html").as_uri())
    expect(page.locator(".sentence")).to_contain_text(f"{100 * estimate['estimate']:.1f} percent")
    expect(page.locator("h3")).to_have_text(PANELS[:-1])
    expect(page.locator(".plot").first).to_contain_text("units learned")
