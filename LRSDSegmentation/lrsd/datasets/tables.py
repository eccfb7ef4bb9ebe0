"""The CSV files that users write, mostly with a spreadsheet."""

import csv
import io
from collections.abc import Mapping, Sequence
from pathlib import Path

from lrsd.errors import InputError

Row = dict[str, str]


def read_rows(path: Path, columns: Mapping[str, Sequence[str]], required: Sequence[str]) -> dict[int, Row]:
    """The rows below the headings, by line number. `columns` gives the other headings that each column goes by."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f'{path.name} is not UTF-8 text. Save it as "CSV UTF-8".') from None
    except OSError as error:
        raise InputError(f"{path.name} cannot be read: {error.strerror}.") from None
    column_of = {heading: column for column, others in columns.items() for heading in (column, *others)}
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        try:
            lines = {number: [cell.strip() for cell in cells] for number, cells in enumerate(reader, 1)}
        except csv.Error as error:
            raise InputError(f"{path.name}, line {reader.line_num}, is no CSV: {error}.") from None
        for number, cells in lines.items():
            headings = [column_of.get(cell.casefold().replace("_", " "), "") for cell in cells]
            if set(required) <= set(headings):
                below = {n: row for n, row in lines.items() if n > number and any(row) and row != cells}
                return {n: _row(f"{path.name}, line {n},", columns, headings, row) for n, row in below.items()}
    raise InputError(f"{path.name} needs a row of headings that has {' and '.join(map(repr, required))}.")


def _row(place: str, columns: Mapping[str, Sequence[str]], headings: list[str], cells: list[str]) -> Row:
    if any(cells[len(headings) :]):
        raise InputError(f"{place} has more cells than there are headings. Put quotes round a name with a comma.")
    row = dict.fromkeys(columns, "")
    for heading, cell in zip(headings, cells, strict=False):
        if heading and cell:
            if row[heading] not in ("", cell):
                raise InputError(f"{place} gives {heading!r} in two columns. Rename or remove one of them.")
            row[heading] = cell
    return row
