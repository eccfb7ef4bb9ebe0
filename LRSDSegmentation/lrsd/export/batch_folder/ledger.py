"""What a batch folder remembers between runs: which scan has which result folder, and why others have none."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from lrsd.errors import ResultError
from lrsd.runtime.schema import SETTINGS, record
from lrsd.runtime.storage import Format
from lrsd.settings import Settings

LEDGER, TABLE, LESION_TABLE, SHEET = "batch.zip", "summary.csv", "lesions.csv", "index.html"

_BUNDLED_IN_VERSION_1 = {
    "3992b77685be5fe771ef921ae1776b06c26f65b9a7f3c6641a7eb4ec3ecb252e",
    "8be2d1748ca1b23f72a9713847c3c7e952c07db9e4c89c91b310087d83bb7450",
    "f37b668f504a450c116d7dc8d4337c0ea9d1c03b0b22a99d2374307b7f35615d",
}


@dataclass(frozen=True)
class Item:
    label: str
    """What its result was called when it was made."""
    folder: str
    """The name of its result folder."""
    stamp: str = ""
    """The sizes and times of the scan's files when it was last matched to its result."""
    refusal: str | None = None
    renamed: str = ""
    """The scan's present label, if it was renamed since."""

    def __post_init__(self) -> None:
        if self.folder != Path(self.folder).name or self.folder[:1] in ("", "."):
            raise ValueError("a result folder's name is a path")


@dataclass(frozen=True)
class Ledger:
    organ: str
    settings: Settings
    model_hashes: tuple[str, ...]
    """Of the models that the batch was begun with."""
    items: dict[str, Item] = field(default_factory=dict)
    """By `Source.key`."""
    is_bundled: bool = False
    """Whether those models came with the package."""
    superseded: dict[str, str] = field(default_factory=dict)
    """The result folders whose scans were replaced by others, with those scans' fingerprints. They have no row."""

    def save(self, output: Path) -> None:
        _FORMAT.save(self, output / LEDGER)


def _to_version_2(stored: dict[str, Any]) -> dict[str, Any]:
    return stored | {"is_bundled": set(stored["model_hashes"]) <= _BUNDLED_IN_VERSION_1}


_SCHEMA = {
    **SETTINGS,
    Ledger: record("Ledger", "organ settings model_hashes items is_bundled superseded"),
    Item: record("Item", "label folder stamp refusal renamed"),
}
_FORMAT = Format("batch", Ledger, ResultError, _SCHEMA, migrations=(_to_version_2,))


def read_ledger(output: Path) -> Ledger | None:
    if not (output / LEDGER).exists():
        return None
    return _FORMAT.load(output / LEDGER)
