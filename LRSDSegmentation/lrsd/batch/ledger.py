"""What a batch folder remembers between runs: which scan has which result folder, and why others have none."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from lrsd.errors import ResultError
from lrsd.io.naming import case_label, without_identifiers
from lrsd.runtime.schema import SETTINGS, record
from lrsd.runtime.storage import Format
from lrsd.settings import Settings

LEDGER, TABLE, SHEET = "batch.zip", "summary.csv", "index.html"
_LONGEST_NAME = 60


@dataclass(frozen=True)
class Item:
    label: str
    folder: str
    """The name of its result folder."""
    stamp: str = ""
    """The sizes and times of the scan's files when it was last matched to its result."""
    refusal: str | None = None

    def __post_init__(self) -> None:
        if self.folder != Path(self.folder).name or self.folder[:1] in ("", "."):
            raise ValueError("a result folder's name is a path")


@dataclass(frozen=True)
class Ledger:
    organ: str
    settings: Settings
    model_hashes: tuple[str, ...]
    items: dict[str, Item] = field(default_factory=dict)
    """By the key of `key_and_label`."""

    def enter(self, folder: Path, scans: Sequence[Path]) -> dict[str, Path]:
        """Give each new scan a result folder that no other has or had. Returns the scans by their keys in `items`."""
        keyed = {}
        taken = {name.casefold() for name in (LEDGER, TABLE, SHEET, *(item.folder for item in self.items.values()))}
        for scan in scans:
            key, label = key_and_label(folder, scan)
            keyed[key] = scan
            if key not in self.items:
                stem = re.sub(r'[<>:"/\\|?*\x00-\x1f]', "_", label)[-_LONGEST_NAME:].strip(". ") or "scan"
                names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
                name = next(name for name in names if name.casefold() not in taken)
                taken.add(name.casefold())
                self.items[key] = Item(label, name)
        return keyed

    def save(self, output: Path) -> None:
        _FORMAT.save(self, output / LEDGER)


_SCHEMA = {
    **SETTINGS,
    Ledger: record("Ledger", "organ settings model_hashes items"),
    Item: record("Item", "label folder stamp refusal"),
}
_FORMAT = Format("batch", Ledger, ResultError, _SCHEMA)


def key_and_label(folder: Path, scan: Path) -> tuple[str, str]:
    """A scan's path within `folder`, with and without its suffix. Neither holds a DICOM identifier."""
    *parts, name = without_identifiers(scan, [*scan.relative_to(folder).parts, case_label(scan)])
    return "/".join(parts) or ".", "/".join([*parts[:-1], name])


def read_ledger(output: Path) -> Ledger | None:
    if not (output / LEDGER).exists():
        return None
    return _FORMAT.load(output / LEDGER)
