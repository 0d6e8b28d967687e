"""What the docs link to, name and configure exists."""

import re
import tomllib

import msgspec
import pytest
import typer

from liftstream.cli.main import app
from liftstream.config import parse_config
from liftstream.learn.configured import check_estimators
from liftstream_schemas import Assignment, Outcome
from tests.docs.pages import PAGES, ROOT, blocks, commands, prose, spans

PROGRAM = typer.main.get_command(app)
METRIC = {"event": "purchase", "aggregate": "sum", "window": "24h"}
LEAST = {"name": "shop", "assignments": {"topic": "a"}, "outcomes": {"topic": "o"}}


def links(page):
    return [link for link in re.findall(r"\]\(([^)]+)\)", prose(page)) if "://" not in link]


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def mentions(page):
    lines = [line for block in blocks(page, "sh", "text", "") for line in commands(block)]
    return lines + spans(page)


def each_block(language):
    return [
        pytest.param(block, id=f"{page}-{number}")
        for page in PAGES
        for number, block in enumerate(blocks(page, language), 1)
        if block.file != "pyproject.toml"
    ]


def test_links_and_anchors_resolve():
    broken = []
    for page in PAGES:
        for link in links(page):
            path, _, anchor = link.partition("#")
            target = (ROOT / page).parent / path if path else ROOT / page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append((page, link))
    assert not broken


def test_the_readme_names_every_page_example_and_command():
    examples = {f"examples/{folder.name}" for folder in (ROOT / "examples").iterdir()}
    assert {*PAGES, *examples} - {*links("README.md")} == {"README.md"}
    table = prose("README.md")
    for name, command in PROGRAM.commands.items():
        for words in (name, *(f"{name} {inner}" for inner in getattr(command, "commands", ()))):
            assert f"| `liftstream {words}" in table


def test_the_commands_and_options_that_are_named_exist():
    unknown = []
    for page in PAGES:
        for mention in filter(re.compile(r"liftstream \w").match, mentions(page)):
            command, words = PROGRAM, mention.split()[1:]
            while words and words[0] in getattr(command, "commands", ()):
                command = command.commands[words.pop(0)]
            options = {option for parameter in command.params for option in parameter.opts}
            if command is PROGRAM or {*re.findall(r"--[\w-]+", mention)} - options:
                unknown.append((page, mention))
    assert not unknown


def test_liftstream_is_installed_from_its_checkout():
    by_name = re.compile(r"""pip install.* ['"]?liftstream(?![\w/-])""")
    assert not [(page, line) for page in PAGES for line in mentions(page) if by_name.search(line)]


@pytest.mark.parametrize("block", each_block("toml"))
def test_a_toml_block_is_a_configuration_or_part_of_one(block, monkeypatch):
    for variable in ("LIFTSTREAM_SIGNING_KEY", *re.findall(r"\$\{(\w+)\}", block.text)):
        monkeypatch.setenv(variable, "0123456789abcdef" * 4)
    tables = tomllib.loads(block.text)
    if "name" not in tables:
        metrics = {"spend": {}} | tables.get("metrics", {})
        tables = LEAST | tables | {"metrics": {name: METRIC | m for name, m in metrics.items()}}
    config = parse_config(tables)
    if "segments" not in tables.get("estimators", ()):  # the reader's own plugin
        check_estimators(config)


@pytest.mark.parametrize("block", each_block("json"))
def test_a_json_block_holds_input_records(block):
    for text in re.split(r"\n(?=\{)", block.text):
        fields = msgspec.json.decode(text)
        kind = Assignment if "arm" in fields else Outcome
        msgspec.convert(fields, kind)
        assert fields.keys() <= {*kind.__struct_fields__}
