"""The examples in the README and under docs/."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

_BLOCK = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)


def blocks(page):
    """The language and text of each fenced block."""
    found = _BLOCK.findall(page.read_text(encoding="utf-8"))
    return [(language, re.sub(f"(?m)^{indent}", "", text)) for indent, language, text in found]


def python_blocks(page):
    return [text for language, text in blocks(page) if language == "python"]
