"""Stored results of earlier versions, as trees of stored names. See `runtime.storage.Migration`."""

from typing import Any

from lrsd.runtime.storage import CLASS

Tree = dict[str, Any]


def state_from_version_1(state: Tree) -> Tree:
    return {"automatic": state["basis"], "log": log_from_version_1(state["edits"])}


def log_from_version_1(edits: Tree) -> Tree:
    """Version 1 kept the sum of the edits and not their order. Each part of that sum becomes a step of undo."""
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
    return {"label": edits["label"], "threshold_hu": edits["threshold_hu"], "done": done, "undone": []}


def _edit(action: str, *changes: Tree) -> Tree:
    return {"action": action, "inputs": {}, "changes": list(changes)}
