"""The CSV files that users write, mostly with a spreadsheet."""

import csv
import io
import logging
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from unicodedata import normalize

from lrsd.errors import InputError

Row = dict[str, str]

_log = logging.getLogger(__name__)
_PERHAPS_PATIENT = re.compile(r"pa[tcz]ient|subj|participant|person|mrn|^(pat|pt|p)(id|nr|no|num)$|^(pat|pt)$")
_PERHAPS_IDENTIFIER = re.compile(r"(id|no|nr|num|number|code)$|pseudonym|anon|individual|donor|患者|病人|환자")
_ABOUT_PATIENT = re.compile(r"(?<!link)age$|sex|gender|weight|height|position")


def read_rows(path: Path, columns: Mapping[str, str], required: Sequence[str]) -> dict[int, Row]:
    """The rows below the headings, by line number.

    `columns` gives a pattern for each column's headings, which are matched in lower case, as letters and digits alone.
    """
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f'{path.name} is not UTF-8 text. Save it as "CSV UTF-8".') from None
    except OSError as error:
        raise InputError(f"{path.name} cannot be read: {error.strerror}.") from None
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        try:
            lines = {number: [cell.strip() for cell in cells] for number, cells in enumerate(reader, 1)}
        except csv.Error as error:
            raise InputError(f"{path.name}, line {reader.line_num}, is no CSV: {error}.") from None
        for number, cells in lines.items():
            headings = [_column_of(cell, columns) for cell in cells]
            if set(required) <= set(headings):
                below = {n: row for n, row in lines.items() if n > number and any(row) and row != cells}
                if "patient" not in headings:
                    unread = [(k, cell) for k, cell in enumerate(cells) if cell and not headings[k]]
                    _check_unread(path, {cell: [row[k] for row in below.values() if row[k:]] for k, cell in unread})
                return {n: _row(f"{path.name}, line {n},", columns, headings, row) for n, row in below.items()}
    raise InputError(f"{path.name} needs a row of headings that has {' and '.join(map(repr, required))}.")


def _plain(heading: str) -> str:
    return re.sub(r"[\W_]+", "", normalize("NFKC", heading).casefold())


def _column_of(heading: str, columns: Mapping[str, str]) -> str:
    plain = _plain(heading)
    return next((column for column, pattern in columns.items() if re.fullmatch(pattern, plain)), "")


def _check_unread(path: Path, unread: Mapping[str, Sequence[str]]) -> None:
    """A column of patients that goes unread puts one patient's scans into both training and measuring."""
    if likely := [heading for heading, cells in unread.items() if _may_be_patients(_plain(heading), cells)]:
        raise InputError(
            f"{path.name} has no column 'patient', and {' or '.join(map(repr, likely))} may be one. Rename the column "
            "that tells patients apart to 'patient'. If none does, add an empty column of that name."
        )
    if unread:
        _log.warning(
            "%s has no column 'patient', so each case counts as a patient of its own. These columns are not read: %s.",
            *(path.name, ", ".join(unread)),
        )


def _may_be_patients(heading: str, cells: Sequence[str]) -> bool:
    """Any identifier may be the patient's. That matters only if it ties some rows together, and not all."""
    filled = [cell for cell in cells if cell]
    ties_rows = _PERHAPS_IDENTIFIER.search(heading) and 1 < len(set(filled)) < len(filled)
    return bool(ties_rows or _PERHAPS_PATIENT.search(heading)) and not _ABOUT_PATIENT.search(heading)


def _row(place: str, columns: Mapping[str, str], headings: list[str], cells: list[str]) -> Row:
    if any(cells[len(headings) :]):
        raise InputError(f"{place} has more cells than there are headings. Put quotes round a name with a comma.")
    row = dict.fromkeys(columns, "")
    for heading, cell in zip(headings, cells, strict=False):
        if heading and cell:
            if row[heading] not in ("", cell):
                raise InputError(f"{place} gives {heading!r} in two columns. Rename or remove one of them.")
            row[heading] = cell
    return row
