"""A column that may tell patients apart is never passed over where that would split a patient between folds."""

import pytest

from lrsd.datasets.tables import read_rows
from lrsd.errors import InputError


@pytest.mark.parametrize("heading", ["ID", "anon_id", "Study ID", "NHS number", "患者ID", "Pseudonym"])
def test_an_identifier_that_ties_rows_together_is_asked_about(tmp_path, heading):
    def read(*values):
        table = tmp_path / "pairs.csv"
        table.write_text(
            "\n".join([f"image,{heading}", *(f"{n}.nii,{each}" for n, each in enumerate(values))]), "utf-8"
        )
        return read_rows(table, {"image": "image", "patient": "patient"}, ["image"])

    assert len(read("a", "b", "c")) == len(read("a", "a", "a")) == 3
    with pytest.raises(InputError, match=f"{heading}' may be one"):
        read("a", "b", "a")
