"""Whether a folder's files are a DICOM series that a user would expect a batch to answer for."""

from collections.abc import Sequence
from pathlib import Path

from pydicom.uid import SecondaryCaptureImageStorage

from lrsd.io.dicom.files import files_at, quietly, read_dataset

_TAGS = ("ImagePositionPatient", "ImageType", "Modality", "NumberOfFrames", "Rows", "SOPClassUID")
_MODALITIES = ("CT", "MR", "PT", "NM")
_FEWEST_IMAGES = 2


def holds_series(files: Sequence[Path]) -> bool:
    """An MRI, a series that was cut short and a damaged one count. Scouts, dose reports and structure sets do not."""
    count = 0
    with quietly():
        for file in files:
            count += _images_in(file)
            if count >= _FEWEST_IMAGES:
                return True
    return False


def _images_in(file: Path) -> int:
    try:
        header = read_dataset(files_at([file])[0], _TAGS)
        if header is not None:
            is_slice = (
                "Rows" in header
                and (header.get("Modality") or "CT") in _MODALITIES
                and "LOCALIZER" not in (header.get("ImageType") or ())
                and (header.get("SOPClassUID") != SecondaryCaptureImageStorage or "ImagePositionPatient" in header)
            )
            return int(header.get("NumberOfFrames") or 1) if is_slice else 0
    except PermissionError:
        return 1
    except Exception:  # A damaged header can make pydicom raise anything.
        return int(file.is_file())
    return int(bool({".dcm", ".ima"} & {suffix.lower() for suffix in file.suffixes}))
