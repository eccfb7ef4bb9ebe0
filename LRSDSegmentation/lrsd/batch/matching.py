"""Which result in a batch's output belongs to which scan, though scans were renamed, moved or replaced."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from glob import escape
from pathlib import Path

from lrsd.batch.naming import Source
from lrsd.export.batch_folder.ledger import LEDGER, LESION_TABLE, SHEET, TABLE, Item, Ledger
from lrsd.export.batch_folder.listing import Entry, read_entry
from lrsd.export.folder import is_result
from lrsd.io.naming import case_label, is_code, unused_name
from lrsd.organs import members

_LONGEST_NAME = 60
_HEADERS = (".hdr", ".hdr.gz", ".mhd", ".nhdr")

Identify = Callable[[Sequence[Source]], Sequence[tuple[str, str | None]]]
"""Reads scans, and gives for each its fingerprint or else the reason why it was refused."""


def match_results(ledger: Ledger, sources: Sequence[Source], output: Path, identify: Identify) -> Ledger:
    """The ledger with an item for each source, and for each result whose scan has left. No result is touched.

    An item without a result or a refusal is still to be segmented, into a folder that no other has.
    """
    results = {each.name for each in output.glob("*") if not each.name.startswith(".") and is_result(each)}
    left = {key: replace(item, refusal=None) for key, item in ledger.items.items() if item.folder in results}
    own = {source.key: left.pop(source.place, None) or left.pop(source.hidden_place, None) for source in sources}
    stamps = {source.key: stamp(source.path) for source in sources}
    items = {key: item for key, item in own.items() if item and item.stamp == stamps[key]}
    free = {name: read_entry(output / name) for name in sorted(results - {item.folder for item in items.values()})}

    changed = [source for source in sources if source.key not in items]
    read = dict(zip(changed, identify(changed), strict=True)) if free else {}
    folders = _claims({source: found for source, (found, _) in read.items()}, own, free, ledger.organ)
    earlier = {item.folder: item for item in ledger.items.values()}
    unclaimed = free.keys() - folders.values()
    superseded = {name: found for name, found in ledger.superseded.items() if name in unclaimed}
    taken = {name.casefold() for name in (LEDGER, TABLE, LESION_TABLE, SHEET, *results)}
    for source in changed:
        former, refusal = own[source.key], read.get(source, ("", None))[1]
        is_replaced = former is not None and former.folder in unclaimed
        # A result that a user put in the place of a refused scan is no replaced one.
        if former and is_replaced and (former.stamp or not refusal):
            superseded[former.folder] = free[former.folder].fingerprint
        if folder := folders.get(source):
            item = earlier.get(folder) or Item(free[folder].label, folder)
            renamed = item.renamed if item.folder == (former and former.folder) else _new_label(source, item)
            items[source.key] = Item(item.label, folder, stamps[source.key], None, renamed)
        elif former and is_replaced:
            items[source.key] = Item(source.label, former.folder, "", refusal or _mismatch(free[former.folder], ledger))
        else:
            items[source.key] = Item(source.label, unused_name(_folder_name(source.label), taken), "", refusal)
    gone = {key: item for key, item in left.items() if item.folder in unclaimed}
    for item in gone.values():
        superseded.pop(item.folder, None)  # The scan that replaced its own has left too.
    return replace(ledger, items=gone | items, superseded=superseded)


def _claims(
    fingerprints: dict[Source, str], own: dict[str, Item | None], free: dict[str, Entry], organ: str
) -> dict[Source, str]:
    """The result folder of each scan that has one. Of two copies of a scan, each keeps its own."""
    free = {name: entry for name, entry in free.items() if _is_of(entry, organ)}
    claims = {}
    for source, found in fingerprints.items():
        # A damaged report tells nothing of its scan, and is listed as doubtful in its own right.
        if (item := own[source.key]) and item.folder in free and free[item.folder].fingerprint in (found, ""):
            claims[source] = item.folder
            del free[item.folder]
    by_scan = defaultdict(list)
    for name, entry in free.items():
        by_scan[entry.fingerprint].append(name)
    for source, found in fingerprints.items():
        if source not in claims and found and by_scan[found]:
            claims[source] = by_scan[found].pop(0)
    return claims


def _is_of(entry: Entry, organ: str) -> bool:
    return not entry.organs or tuple(each.organ for each in entry.organs) == members(organ)


def _new_label(source: Source, item: Item) -> str:
    """A code says nothing that the earlier label does not, so the row keeps that one."""
    return "" if is_code(source.label) or source.label == item.label else source.label


def _mismatch(entry: Entry, ledger: Ledger) -> str:
    other = "scan, which this one has replaced" if _is_of(entry, ledger.organ) else "organ"
    return (
        f"Its result folder, {entry.folder and entry.folder.name}, holds the result of another {other}. That result "
        "is kept, and is not in the table. Move it away, or rename the scan, and run the batch again."
    )


def _folder_name(label: str) -> str:
    return re.sub(r'[<>:"/\\|?*\x00-\x1f]', "_", label)[-_LONGEST_NAME:].strip(". ") or "scan"


def stamp(scan: Path) -> str:
    """Changes when the scan may have. A scan that cannot be reached says why when it is read."""
    try:
        if scan.is_dir():
            files = {file.relative_to(scan).as_posix(): file for file in sorted(scan.rglob("*")) if file.is_file()}
        elif scan.name.lower().endswith(_HEADERS):
            files = {file.name: file for file in sorted(scan.parent.glob(f"{escape(case_label(scan))}.*"))}
        else:
            files = {".": scan}
        stats = [(name, file.stat()) for name, file in files.items()]
    except OSError:
        return "unreachable"
    return hashlib.sha256(ascii([(name, stat.st_size, stat.st_mtime_ns) for name, stat in stats]).encode()).hexdigest()
