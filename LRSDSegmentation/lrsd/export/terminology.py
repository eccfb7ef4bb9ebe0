"""A structure's codes as Slicer writes them in a segment's terminology entry."""

from lrsd.case.structures import Terminology
from lrsd.organs import Code

_CONTEXT = "Segmentation category and type - 3D Slicer General Anatomy list"
_NO_REGION = "Anatomic codes - DICOM master list~^^~^^"


def terminology_entry(terminology: Terminology | None) -> str:
    if terminology is None:
        return ""
    codes = terminology.category, terminology.type, terminology.modifier
    texts = ("^^" if code is None else f"{code.scheme}^{code.value}^{code.meaning}" for code in codes)
    return "~".join([_CONTEXT, *texts, _NO_REGION])


def terminology_of(entry: str) -> Terminology | None:
    """None for an entry without a category and a type."""
    parts = [text.split("^") for text in [*entry.split("~"), "", "", ""][1:4]]
    category, kind, modifier = (Code(*part) if len(part) == 3 and all(part) else None for part in parts)
    return Terminology(category, kind, modifier) if category and kind else None
