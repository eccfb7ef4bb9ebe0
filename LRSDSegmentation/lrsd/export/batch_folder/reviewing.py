"""Saving a case that was opened for review back to its folder, where somebody else may have worked meanwhile."""

import hashlib
import io
from pathlib import Path

from lrsd.case.case import Case
from lrsd.case.state import save_edits
from lrsd.errors import ResultError
from lrsd.export.folder import update_result


def edits_digest(case: Case) -> str:
    stored = io.BytesIO()
    save_edits(case, stored)
    return hashlib.sha256(stored.getvalue()).hexdigest()


def write_back(case: Case, folder: Path, opened: str) -> None:
    """`opened` is the `edits_digest` of what the folder held when it was last read or written."""

    def ours(found: Case) -> Case:
        if found.fingerprint != case.fingerprint or edits_digest(found) not in (opened, edits_digest(case)):
            raise ResultError(
                f"{folder} was changed elsewhere, so this case was not saved over it. "
                "Keep your work with Save folder; delete its segmentation to go on."
            )
        return case

    update_result(folder, ours)
