"""The Markdown files, cut into blocks, commands and prose."""

import re
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
PAGES = sorted(
    p.relative_to(ROOT).as_posix() for p in (*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"))
)
_BLOCK = re.compile(r"(?:`([\w.]+)`:\n\n)?^( *)```(\w*)\n(.*?)^\2```", re.DOTALL | re.MULTILINE)


class Block(NamedTuple):
    language: str
    text: str
    file: str  # where the reader is to save it, by a line before it that ends in `NAME`:


def blocks(page, *languages):
    found = _BLOCK.findall((ROOT / page).read_text())
    every = [Block(language, text, file) for file, _, language, text in found]
    return [block for block in every if not languages or block.language in languages]


def commands(block):
    lines = block.text.replace("\\\n", " ").splitlines()
    return [command for line in lines if (command := re.sub(r"(^|\s+)# .*", "", line).strip())]


def prose(page):
    return _BLOCK.sub("", (ROOT / page).read_text())


def spans(page):
    """The code within its sentences and tables."""
    return [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", prose(page))]
