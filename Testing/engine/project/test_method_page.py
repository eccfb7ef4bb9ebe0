"""The method page names real code."""

import pkgutil
import re
from pathlib import Path

PAGE = Path(__file__).parents[3] / "docs" / "method.md"


def test_every_function_on_the_method_page_exists():
    names = re.findall(r"`(?:lrsd\.)?+(\w+(?:\.\w+){2,})`", PAGE.read_text(encoding="utf-8"))
    assert len(names) > 30
    for name in names:
        assert pkgutil.resolve_name(f"lrsd.{name}")
