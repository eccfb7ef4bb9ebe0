"""The extension as Slicer builds, lists and installs it."""

import ast
import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from xml.etree import ElementTree

import jsonschema

import update_cmake_lists as cmake

ROOT = cmake.MODULE.parent

_TEXT = {"type": "string"}
ENTRY_SCHEMA = {
    "required": ["$schema", "category", "scm_url"],
    "additionalProperties": False,
    "properties": {
        **dict.fromkeys(["category", "scm_url", "scm_revision", "build_subdirectory", "dicom_support_rule"], _TEXT),
        "$schema": {"pattern": r"/slicer-extension-catalog-entry-schema-v1\.0\.2\.json#$"},
        "scm_type": {"enum": ["git", "local"]},
        "build_dependencies": {"type": "array", "items": _TEXT},
        "enabled": {"type": "boolean"},
        "tier": {"type": "integer", "minimum": 1, "maximum": 5},
    },
}
"""The rules of Slicer's schema v1.0.2 for an ExtensionsIndex entry."""

IN_A_BARE_SLICER = """
import sys
from pathlib import Path
from slicer_host.application import boot

host = boot()
host.use_folder(Path(sys.argv[1]))
import LRSDSegmentation

assert "lrsd" not in sys.modules, "loading the module must not slow Slicer's start"
widget = host.open_module(LRSDSegmentation)
LRSDSegmentation.LRSDSegmentationTest().runTest()
widget.cleanup()
assert host.take_errors() == []
for name in ("LRSDSegmentation", "LRSDSegmentationLib", "lrsd"):
    assert Path(sys.modules[name].__file__).is_relative_to(sys.argv[2]), name
"""
NOT_IN_SLICER = ("itk", "sklearn", "threadpoolctl", "nibabel", "matplotlib", "typer", "rich", "psutil", "distributed")


def test_the_cmake_lists_match_the_tree():
    assert cmake.listed() == cmake.in_tree(), "run: python Testing/update_cmake_lists.py"


def test_the_module_folder_holds_one_module():
    assert [path.name for path in cmake.MODULE.glob("*.py")] == ["LRSDSegmentation.py"]


def test_the_listed_files_pass_the_modules_own_test_from_the_install_layout_with_only_slicers_packages(tmp_path):
    installed = tmp_path / "LRSDSegmentation" / "lib" / "Slicer-5.12" / "qt-scripted-modules"
    for name in (name for names in cmake.listed().values() for name in names):
        (installed / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(cmake.MODULE / name, installed / name)
    absent = tmp_path / "absent"
    absent.mkdir()
    for name in NOT_IN_SLICER:
        (absent / f"{name}.py").write_text(f"raise ModuleNotFoundError('Slicer has no {name}', name='{name}')")
    path = os.pathsep.join(map(str, (installed, absent, ROOT / "Testing")))
    command = [sys.executable, "-c", IN_A_BARE_SLICER, tmp_path / "application", installed]
    done = subprocess.run(command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": path}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_the_index_entry_fits_its_schema():
    jsonschema.validate(json.loads((ROOT / "Resources" / "LRSDSegmentation.json").read_text()), ENTRY_SCHEMA)


def test_the_addresses_are_plain_text_under_the_index_entrys_and_name_pictures_that_exist():
    """The ExtensionsIndex check reads them from the text, and expands no variable."""
    home = json.loads((ROOT / "Resources" / "LRSDSegmentation.json").read_text())["scm_url"]
    settings = dict(re.findall(r'set\(EXTENSION_(\w+) "([^"]*)"\)', (ROOT / "CMakeLists.txt").read_text()))
    assert settings["HOMEPAGE"] == home
    for address in (settings["ICONURL"], *settings["SCREENSHOTURLS"].split(" ")):
        assert address.startswith(f"{home}/raw/main/")
        assert (ROOT / address.removeprefix(f"{home}/raw/main/")).is_file()


def test_the_packages_that_the_panel_installs_are_the_engines(host):
    from LRSDSegmentationLib import packages

    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    required = {*project["dependencies"], *project["optional-dependencies"]["dicom-seg"]}
    assert {*packages.TRAINING, *packages.FILES, *packages.BATCH, *packages.RTSTRUCT, *packages.DICOM_SEG} <= required


def test_every_control_has_a_tooltip_and_every_label_that_code_fills_is_plain_text():
    files = (cmake.MODULE / "Resources" / "UI").glob("*.ui")
    for widget in (each for path in files for each in ElementTree.parse(path).iter("widget")):
        properties = {each.get("name"): each[0].text for each in widget.findall("property")}
        if widget.get("class") == "QLabel":
            assert "text" in properties or properties.get("textFormat") == "Qt::PlainText", widget.get("name")
        elif widget.get("class") not in ("QWidget", "qMRMLWidget", "ctkCollapsibleButton", "QProgressBar"):
            assert properties.get("toolTip"), widget.get("name")


def test_every_sentence_in_the_slicer_side_is_translatable():
    for path in (cmake.MODULE / "LRSDSegmentationLib").rglob("*.py"):
        nodes = list(ast.walk(ast.parse(path.read_text())))
        calls = [node for node in nodes if isinstance(node, ast.Call)]
        exempt = {node.value for node in nodes if isinstance(node, ast.Expr)}
        exempt |= {call.args[0] for call in calls if ast.unparse(call.func) in ("_", "logging.error")}
        for node in nodes:
            if isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in exempt:
                assert not re.fullmatch(r"[A-Z].* .*\.", node.value), f"{path.name}: {node.value}"
