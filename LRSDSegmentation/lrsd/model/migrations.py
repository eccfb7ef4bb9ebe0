"""From each version of the model file to the next. These know stored names, and no class of the code."""

from typing import Any

from lrsd.runtime.storage import CLASS

Tree = dict[str, Any]

_STAGES_OF_VERSION_1 = {
    "locate": (8.0, "scan", 0.0, 14, False),
    "coarse": (6.0, "border", 50.0, 14, False),
    "level-0": (4.5, "border", 32.0, 14, False),
    "level-1": (3.1, "border", 18.0, 8, False),
    "level-2": (2.2, "border", 7.0, 8, True),
    "finish": (1.5, "border", 3.0, 8, True),
    "lesions": (2.0, "organ", 0.0, 8, False),
    "orientation": (8.0, "scan", 0.0, 14, False),
}


def to_version_2(models: list[Tree]) -> list[Tree]:
    """Version 1 held the classifiers' weights by name, and left their stages to the code."""
    return [_with_predictors(model) for model in models]


def _with_predictors(model: Tree) -> Tree:
    appearance = model.pop("appearance")

    def classifier(name: str, kind: str = "VoxelClassifier") -> Tree:
        stage: Tree = dict(zip(("spacing", "region", "band", "reach", "fine"), _STAGES_OF_VERSION_1[name], strict=True))
        stage["name"] = "refinement" if name == "finish" else name
        if kind == "VoxelClassifier":
            stage["spacing"] = max(stage["spacing"], 0.6 * appearance["resolution"])
        return {CLASS: kind, "stage": stage, "ensemble": appearance["committees"][name]}

    return model | {
        "resolution": appearance["resolution"],
        "profiles": model["profiles"]["levels"],
        "cascade": {
            "locate": classifier("locate"),
            "coarse": classifier("coarse"),
            "levels": [classifier(f"level-{level}") for level in range(3)],
            "refinement": classifier("finish"),
        },
        "lesions": classifier("lesions"),
        "orientation": classifier("orientation", "OrientationClassifier"),
    }
