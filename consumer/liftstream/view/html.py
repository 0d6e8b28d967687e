"""The view as a page: live, or as one file that needs nothing else."""

import re
from base64 import b64encode
from collections.abc import Callable, Iterable
from functools import cache
from hashlib import sha256
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from msgspec import structs

from liftstream.status import Band
from liftstream.view import figures, plots
from liftstream.view.composing import keep_details
from liftstream.view.model import View
from liftstream_schemas import Estimate
from liftstream_schemas.evaluations import Measure

SHORT_PAGE_ARMS = 12
ASSETS = {
    "page.css": files("liftstream.view") / "assets/page.css",
    "plotly.js": files("plotly") / "package_data/plotly.min.js",
    "page.js": files("liftstream.view") / "assets/page.js",
}


def _digest(source: str) -> str:
    return f"'sha256-{b64encode(sha256(source.encode()).digest()).decode()}'"


def _policy(scripts: str, styles: str) -> str:
    # Plotly adds an empty style element, and fills it through the object model.
    return (
        f"default-src 'none'; script-src {scripts}; style-src {styles} {_digest('')}; "
        "img-src data:; base-uri 'none'; form-action 'none'"
    )


LIVE_POLICY = _policy("'self'", "'self'") + "; connect-src 'self'; frame-ancestors 'none'"


def live_page(view: View, opened: Iterable[str]) -> str:
    """Holds the details of the open arms alone."""
    shown = {*opened, _open_at_first(view)}
    view = keep_details(view, lambda arm: arm.id in shown)
    return _templates().get_template("page.html").render(view=view, inline=None)


def write_report(view: View, path: Path) -> None:
    inline = _sources()
    scripts = " ".join(_digest(source) for name, source in inline.items() if name.endswith(".js"))
    policy = _policy(scripts, _digest(inline["page.css"]))
    page = _templates().get_template("page.html").render(view=view, inline=inline, policy=policy)
    path.write_text(page, encoding="utf-8", newline="")


def ruler(bands: Iterable[Band | Estimate | Measure | None]) -> Callable[[float], str]:
    """Places numbers along a width that holds zero and all these intervals."""
    ends = [0.0, *(e for band in bands if band for e in (band.low, band.high) if e is not None)]
    start, width = min(ends), max(ends) - min(ends) or 1
    return lambda value: f"{4 + 92 * (value - start) / width:.1f}%"


def _open_at_first(view: View) -> str | None:
    """The last arm of a short page, so that every sentence comes before any plot."""
    arms = [arm for study in view.studies for arm in study.arms]
    return arms[-1].id if 0 < len(arms) <= SHORT_PAGE_ARMS else None


def _sources() -> dict[str, str]:
    return {name: asset.read_text(encoding="utf-8") for name, asset in ASSETS.items()}


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("liftstream.view"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    sources = "".join(_sources().values())
    edition = sha256(sources.encode()).hexdigest()[:12]  # for caches
    # Plotly adds a style sheet for its maps, which the policy forbids, unless its id is taken.
    templates.globals["taken_ids"] = re.findall(r'getElementById\("([0-9a-f]{64})"\)', sources)
    templates.globals |= {"plots": plots, "ruler": ruler, "edition": edition}
    templates.globals["open_at_first"] = _open_at_first
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    templates.filters |= {
        "amount": figures.amount,
        "effect": figures.effect,
        "level": figures.level,
        "moment": figures.moment,
        "thousands": "{:,}".format,
        "percent": "{:.0%}".format,
        "fields": structs.asdict,
    }
    return templates
