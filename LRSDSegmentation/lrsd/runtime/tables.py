"""Tables as CSV and Markdown. A user's text stays text in both."""

import csv
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from lrsd.runtime.files import replacing

Cell = str | int | float | None

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_MARKUP = re.compile(r"[\\`*\[\]<>|&~]|(?<![^\W_])_|_(?![^\W_])")


@dataclass(frozen=True)
class Table:
    headings: Sequence[str]
    rows: Sequence[Sequence[Cell]]

    def write_csv(self, path: Path | str) -> None:
        # Without the byte order mark, Excel garbles names that are not ASCII.
        with (
            replacing(Path(path)) as partial,
            partial.open("w", encoding="utf-8-sig", errors="replace", newline="") as file,
        ):
            csv.writer(file).writerows([self.headings, *([_stored(cell) for cell in row] for row in self.rows)])

    def markdown(self) -> str:
        rows = [self.headings, ["---"] * len(self.headings), *self.rows]
        return "\n".join(f"| {' | '.join(markdown_text(shown(cell)) for cell in row)} |" for row in rows)


def shown(cell: Cell) -> str:
    """A cell as people read it. Numbers get two decimals."""
    if cell is None or (isinstance(cell, float) and math.isnan(cell)):
        return ""
    return f"{cell:.2f}" if isinstance(cell, float) else str(cell)


def markdown_text(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))


def _stored(cell: Cell) -> Cell:
    if isinstance(cell, str) and _FORMULA.match(cell):
        return f"'{cell}"
    return round(cell, 4) if isinstance(cell, float) else cell
