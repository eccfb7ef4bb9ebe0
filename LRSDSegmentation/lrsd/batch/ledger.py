"""What a batch folder remembers between runs: which scan has which result folder, and why others have none."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from lrsd import storage
from lrsd.errors import ResultError
from lrsd.imaging.reading import case_label
from lrsd.settings import Settings

LEDGER, TABLE, SHEET = "batch.zip", "summary.csv", "index.html"
_VERSION = 1
_LONGEST_NAME = 60


@dataclass(frozen=True)
class Item:
    label: str
    folder: str
    """The name of its result folder."""
    stamp: str = ""
    """The scan's size and time when it was last matched to its result."""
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
    """By the scan's path within the folder of scans."""

    def enter(self, folder: Path, scans: Sequence[Path]) -> dict[str, Path]:
        """Give each new scan a result folder that no other has or had. Returns the scans by their keys in `items`."""
        keyed = {scan.relative_to(folder).as_posix(): scan for scan in scans}
        taken = {name.casefold() for name in (LEDGER, TABLE, SHEET, *(item.folder for item in self.items.values()))}
        for key, scan in keyed.items():
            if key not in self.items:
                label = "/".join([*Path(key).parts[:-1], case_label(scan)])
                stem = re.sub(r'[<>:"/\\|?*\x00-\x1f]', "_", label)[-_LONGEST_NAME:].strip(". ") or "scan"
                names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
                name = next(name for name in names if name.casefold() not in taken)
                taken.add(name.casefold())
                self.items[key] = Item(label, name)
        return keyed

    def save(self, output: Path) -> None:
        storage.save(self, output / LEDGER, kind="batch", version=_VERSION)


def read_ledger(output: Path) -> Ledger | None:
    if not (output / LEDGER).exists():
        return None
    return storage.load(Ledger, output / LEDGER, kind="batch", version=_VERSION, error=ResultError)
