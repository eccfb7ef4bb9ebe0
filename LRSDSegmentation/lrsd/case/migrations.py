"""Stored results of earlier versions, as trees of stored names. See `runtime.storage.Migration`."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import numpy as np
from scipy import ndimage

from lrsd.geometry.regions import coarser_grid, hull, tight, widened
from lrsd.geometry.resampling import resample, smooth
from lrsd.geometry.volume import Grid, Volume
from lrsd.lesions.candidates import confidence_of
from lrsd.runtime.storage import CLASS

Tree = dict[str, Any]


def state_from_version_1(state: Tree) -> Tree:
    ct, mask = _volume(state["basis"]["ct"]), _volume(state["basis"]["found"])
    for value, fit in enumerate(state["basis"]["fits"], 1):
        logits = _volume(fit["lesion_odds"])
        organ = tight(mask.with_array(mask.array == value))
        found = _candidates_of_version_1(ct, organ, _volume(fit["healthy"]), logits, state["edits"]["threshold_hu"])
        fit["candidates"] = list(found)
        # Zero meant "not predicted".
        fit["lesion_odds"]["array"] = np.where(logits.array == 0, np.float32(-8), logits.array)
    return {"automatic": state["basis"], "log": log_from_version_1(state["edits"])}


def log_from_version_1(edits: Tree) -> Tree:
    """Version 1 kept the sum of the edits and not their order. Each part of that sum becomes a step of undo.

    Its threshold chose the candidates and left the map whole, so it does not become the map's threshold.
    """
    done, clicks = [], edits["clicks"]
    for count, click in enumerate(clicks, 1):
        so_far = [each["point"] for each in clicks[:count]]
        points = edits["points"] if count == len(clicks) else so_far
        done.append(_edit("Set border points", {CLASS: "BorderPoints", "points": points, "clicks": [click]}))
    if edits["paint"]:
        done.append(_edit("Paint", *edits["paint"]))
    for lesion in edits["lesions"]:
        verb, decision = ("Accept", "accepted") if lesion["accepted"] else ("Reject", "rejected")
        outline = {key: lesion[key] for key in ("id", "value", "region")} | {"decision": decision}
        done.append(_edit(f"{verb} lesion {lesion['id']}", {CLASS: "LesionOutline", **outline}))
    if (status := edits["status"]) != "unreviewed":
        done.append(_edit(f"Mark as {status}", {CLASS: "Review", "status": status}))
    return {"label": edits["label"], "done": done, "undone": []}


def _edit(action: str, *changes: Tree) -> Tree:
    return {"action": action, "inputs": {}, "changes": list(changes)}


def _candidates_of_version_1(
    ct: Volume, organ: Volume, healthy: Volume, logits: Volume, threshold_hu: float
) -> Iterator[Tree]:
    """Version 1 stored no candidates, but found them by this rule on each opening. So the user sees the same ones."""
    ct = smooth(resample(ct, coarser_grid(ct.grid, 1.5)), 1.2)
    ct = ct.cropped(ct.grid.box(organ.grid.corners, 6.0))
    residual, logit = ct.array - resample(healthy, ct.grid).array, resample(logits, ct.grid, fill=0.0).array
    inside = resample(organ, ct.grid, fill=0.0).array > 0.5
    numbers, _ = ndimage.label(inside & (logit > 0) & (np.abs(residual) >= threshold_hu))
    for number, tight_box in enumerate(ndimage.find_objects(numbers), 1):
        box = widened(tight_box, 1, numbers.shape)
        piece = numbers[box] == number
        size_ml = np.count_nonzero(piece) * ct.grid.voxel_ml
        if size_ml >= 25 or (size_ml >= 0.25 and abs(residual[box][piece].mean()) >= min(4 * threshold_hu, 20)):
            near = hull(organ.grid, [ct.grid.cropped(box)])
            share = resample(ct.cropped(box).with_array(ndimage.binary_fill_holes(piece)), near, fill=0.0).array
            score = {
                "array": np.where(share >= 0.5, 1, -1).astype(np.int8),
                "grid": json.loads(json.dumps(asdict(near))),
            }
            yield {"score": score, "confidence": confidence_of(logit[box][piece])}


def _volume(stored: Tree) -> Volume:
    return Volume(
        stored["array"], Grid(*(tuple(stored["grid"][key]) for key in ("shape", "spacing", "origin", "direction")))
    )
