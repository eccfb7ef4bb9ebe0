"""What a batch calls each scan, and how it remembers where the scan lay without storing a patient's name."""

import hashlib
import hmac
import logging
import os
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from lrsd.io.naming import case_label, default_label, needs_code, unused_name

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Source:
    """A scan in the batch's input folder."""

    path: Path
    label: str
    place: str
    """Its path within that folder."""
    hidden_place: str
    """A keyed hash of `place`."""
    is_coded: bool = False

    @property
    def key(self) -> str:
        """What the ledger knows it by."""
        return self.hidden_place if self.is_coded else self.place


def named_sources(folder: Path, scans: Sequence[Path], *, keep_names: bool = False) -> list[Source]:
    """Scans go by their paths. DICOM gets a code, and so does a folder above it in the label of another scan."""
    taken: set[str] = set()
    codes = {scan: unused_name(default_label(scan), taken) for scan in scans if needs_code(scan) and not keep_names}
    above: dict[Path, str] = {}
    for scan, code in codes.items():
        for depth, parent in enumerate((scan, *scan.parents)[: len(scan.relative_to(folder).parts)]):
            above.setdefault(parent, f"folder-{hashlib.sha256(f'{code}/{depth}'.encode()).hexdigest()[:6]}")
    secret = _user_secret() if any(map(needs_code, scans)) else b""
    sources = []
    for scan in scans:
        place = scan.relative_to(folder)
        parents = [folder / parent for parent in reversed(place.parents[:-1])]
        label = codes.get(scan) or "/".join([*(above.get(each, each.name) for each in parents), case_label(scan)])
        hidden = hmac.new(secret, os.fsencode(place.as_posix()), "sha256").hexdigest()
        is_coded = scan in codes or any(parent in above for parent in parents)
        sources.append(Source(scan, label, place.as_posix(), hidden, is_coded))
    return sources


def _user_secret() -> bytes:
    """Kept apart from all outputs, so that whoever is given one cannot try names against its hashes.

    Without it a batch still resumes, since results are matched to scans by their voxels too.
    """
    secret = secrets.token_bytes(32)
    try:
        file = Path(os.environ.get("LRSD_HOME") or Path.home() / ".lrsd") / "batch-secret"
        if file.exists() and (kept := file.read_bytes()):
            return kept
        file.parent.mkdir(mode=0o700, exist_ok=True)
        file.touch(mode=0o600)
        file.write_bytes(secret)
    except (OSError, RuntimeError):
        _log.warning(
            "The batch's secret cannot be kept in ~/.lrsd or LRSD_HOME. A later run will read each DICOM scan again, "
            "and give a replaced one a second row. Set LRSD_HOME to a private folder that can be written."
        )
    return secret
