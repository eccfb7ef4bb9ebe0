"""The key: a CSV from each case's code to its scan. It names patients, so it is written only where the user says."""

import csv
from collections.abc import Iterable
from pathlib import Path

from lrsd.errors import InputError
from lrsd.runtime.outputs import check_new_file
from lrsd.runtime.tables import Table

_HEADINGS = ["code", "source"]


def write_key(key: Path | str | None, sources: Iterable[tuple[str, Path]]) -> None:
    """Add these cases to the key, if one was asked for. Its earlier rows stay, as they may be the only way back."""
    if key is None:
        return
    key = Path(key)
    # A table puts ' before text that a spreadsheet would run.
    rows = [(code.removeprefix("'"), source) for code, source in read_key(key)]
    rows += [(code, str(source.absolute())) for code, source in sources]
    key.parent.mkdir(parents=True, exist_ok=True)
    Table(_HEADINGS, list(dict.fromkeys(rows))).write_csv(key)


def check_key(key: Path | str | None) -> None:
    """Refuse, before any work is done, a place that `write_key` would refuse."""
    if key is not None:
        read_key(Path(key))


def read_key(key: Path) -> list[list[str]]:
    check_new_file(key, replace=True)
    if not key.exists():
        return []
    try:
        with key.open(encoding="utf-8-sig", newline="") as file:
            rows = [row for row in csv.reader(file) if row]
        if not rows or (rows[0] == _HEADINGS and all(len(row) == len(_HEADINGS) for row in rows)):
            return rows[1:]
    except (UnicodeDecodeError, csv.Error):
        pass
    raise InputError(f"“{key}” exists already, and is no key as lrsd writes it. Choose another name for the key.")
