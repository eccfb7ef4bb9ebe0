"""Holding a case to what an earlier release read from the same file."""

import hashlib
import json

import numpy as np
import pytest


def assert_as_released(case, folder, part):
    expected = json.loads((folder / "expected.json").read_text())[part]
    mask = np.ascontiguousarray(case.on_scan_grid(case.mask()).array, np.uint8)
    assert hashlib.sha256(mask.tobytes()).hexdigest() == expected["mask_sha256"]
    assert (case.label, case.status, case.verdict.level) == (expected["label"], expected["status"], expected["verdict"])
    assert [list(point) for point in case.points] == expected["points"]
    for organ, figures in zip(case.measurements(), expected["organs"], strict=True):
        assert {name: getattr(organ, name) for name in figures} == pytest.approx(figures)
    for lesion, figures in zip(case.lesions(), expected["lesions"], strict=True):
        assert (lesion.id, lesion.decision) == (figures["id"], figures["decision"])
        assert lesion.volume_ml == pytest.approx(figures["volume_ml"])
