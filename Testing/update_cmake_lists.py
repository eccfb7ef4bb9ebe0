"""Rewrite the module's CMake lists from the tree, and the extension's addresses from its ExtensionsIndex entry.

python Testing/update_cmake_lists.py
"""

import json
import re
from pathlib import Path

MODULE = Path(__file__).parents[1] / "LRSDSegmentation"
LISTS = MODULE / "CMakeLists.txt"


def in_tree():
    paths = (path.relative_to(MODULE) for path in MODULE.rglob("*") if path.is_file() and path != LISTS)
    names = sorted(path.as_posix() for path in paths if not any(map(_is_clutter, path.parts)))
    return {
        "MODULE_PYTHON_SCRIPTS": [name for name in names if name.endswith(".py")],
        "MODULE_PYTHON_RESOURCES": [name for name in names if not name.endswith(".py")],
    }


def listed():
    return {name: files.split() for name, files in re.findall(r"set\((MODULE_PYTHON_\w+)([^)]*)\)", LISTS.read_text())}


def _is_clutter(name):
    return name.startswith(".") or name == "__pycache__" or name.endswith(".cache")


def write_addresses():
    top = MODULE.parent / "CMakeLists.txt"
    text, entry = top.read_text(), json.loads((MODULE.parent / "Resources" / "LRSDSegmentation.json").read_text())
    (old,) = re.findall(r'EXTENSION_HOMEPAGE "(.+)"', text)
    top.write_text(text.replace(old, entry["scm_url"]))


if __name__ == "__main__":
    text = LISTS.read_text()
    for name, files in in_tree().items():
        text = re.sub(rf"set\({name}[^)]*\)", "\n  ".join([f"set({name}", *files, ")"]), text)
    LISTS.write_text(text)
    write_addresses()
