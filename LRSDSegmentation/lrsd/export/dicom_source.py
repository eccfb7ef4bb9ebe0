"""What the two DICOM exports share: the CT series that they refer to, and a structure on its slices.

They are the only outputs that carry the patient's identifiers, which they take from that series.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

import numpy as np

from lrsd.case.case import Case
from lrsd.case.edits import Label, Review, Threshold
from lrsd.case.structures import Structure
from lrsd.errors import InputError, ResultError
from lrsd.geometry.resampling import resample
from lrsd.geometry.volume import Grid, Volume
from lrsd.io.dicom.files import quietly
from lrsd.io.dicom.reading import is_ct_slice, open_series, scan_of
from lrsd.io.dicom.slices import Slice
from lrsd.io.reading import refusing_damage
from lrsd.io.scan import fingerprint
from lrsd.io.stacking import grid_of, slice_normal
from lrsd.io.suffixes import is_volume_file
from lrsd.runtime.files import replacing

MANUFACTURER, MODEL_NAME = "LRSDSegmentation", "lrsd"

_LONG_STRING_BYTES = 64


@contextmanager
def source_series(case: Case, source: Path, series: int | None, kind: str) -> Iterator[list[Slice]]:
    """The slices that the case was made from, whose files can be read until the block ends. `kind` is the export's."""
    if is_volume_file(source):
        raise InputError(f"{source.name} is not DICOM. A {kind} needs the CT series that it refers to.")
    with refusing_damage(source), open_series(source, series) as slices:
        if fingerprint(scan_of(slices).volume) != case.fingerprint:
            raise InputError("This result was made from another scan. Give the DICOM series that was segmented.")
        yield slices


def check_export(case: Case, target: Path, kind: str) -> None:
    if is_ct_slice(target):
        raise ResultError(f"The {kind} would replace a slice of a CT. Choose another file name.")
    if not exported_structures(case):
        raise ResultError("The mask is empty, so there is nothing to export. Undo the erasing.")


@contextmanager
def writing(target: Path, kind: str) -> Iterator[Path]:
    """A draft that becomes `target`. The libraries' own words stay out of a refusal, as they may quote a header."""
    try:
        with quietly(), replacing(target) as partial:
            yield partial
    except OSError as error:
        raise ResultError(f"{target.name} cannot be written: {error.strerror}.") from None
    except (AttributeError, KeyError, TypeError, ValueError):
        raise InputError(
            f"The series' headers lack what a {kind} must refer to, such as a study or a frame of reference. "
            "Give the series as the archive holds it."
        ) from None


def exported_structures(case: Case) -> list[Structure]:
    return [structure for structure in case.structures() if structure.region.array.any()]


def slice_grid(ct_slice: Slice, position: np.ndarray | None = None) -> Grid:
    """The pixels of a slice as scanned. They differ from the result's grid if the series is tilted or uneven."""
    thin = slice_normal(ct_slice.in_plane) * np.linalg.norm(ct_slice.in_plane, axis=1).min()
    steps = np.vstack([thin, ct_slice.in_plane])
    return grid_of((1, *ct_slice.shape), steps, ct_slice.position if position is None else position)


def on_slices(region: Volume, grids: list[Grid]) -> Iterator[tuple[int, Volume]]:
    """For each of these parallel slices that meets the region: its index, and the part of it that does."""
    normal, reach = slice_normal(grids[0].steps[1:]), max(region.grid.spacing)
    corners = region.grid.corners
    depths = corners @ normal
    for index, grid in enumerate(grids):
        if depths.min() - reach <= grid.origin @ normal <= depths.max() + reach:
            part = resample(region, grid.cropped(grid.box(corners, reach)), fill=0.0)
            if (inside := part.array >= 0.5).any():
                yield index, part.with_array(inside)


def algorithm_of(case: Case, structure: Structure) -> Literal["AUTOMATIC", "SEMIAUTOMATIC", "MANUAL"]:
    """Nothing is known of how a given mask was made, so it is not called automatic."""
    if structure.kind == "segment":
        return "MANUAL"
    changes = (change for edit in case.log.done for change in edit.changes)
    is_untouched = all(isinstance(change, Label | Review | Threshold) for change in changes)
    return "AUTOMATIC" if is_untouched and not case.automatic.is_given else "SEMIAUTOMATIC"


def series_description(case: Case) -> str:
    return f"LRSD, research only: {case.status}, fit {case.verdict.level}"


def labels_of(structures: list[Structure], *, is_unicode: bool) -> list[str]:
    """The names as DICOM's long strings, with no backslash or control character. Planning systems want no two alike."""
    labels: list[str] = []
    for number, structure in enumerate(structures, 1):
        label = _long_string(structure.name, is_unicode) or _long_string(structure.id, is_unicode)
        while not label or label.casefold() in map(str.casefold, labels):
            label = _long_string(f"{number} {label}", is_unicode)
        labels.append(label)
    return labels


def _long_string(text: str, is_unicode: bool) -> str:
    plain = "".join(letter if letter.isprintable() and letter != "\\" else " " for letter in text)
    encoded = plain.encode("utf-8" if is_unicode else "ascii", "replace")
    return encoded[:_LONG_STRING_BYTES].decode(errors="ignore").strip()
