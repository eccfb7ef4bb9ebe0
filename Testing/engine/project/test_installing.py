"""The package as a newcomer installs it: in a new environment outside the checkout, with its own requirements alone."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import pytest

ROOT = Path(__file__).parents[3]
UV = os.environ.get("UV") or shutil.which("uv")

pytestmark = pytest.mark.skipif(not UV and not os.environ.get("CI"), reason="uv is not installed")


def run(*command, folder):
    environment = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "VIRTUAL_ENV")}
    ran = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    return ran.stdout


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("newcomer")
    run(UV, "venv", "--python", sys.executable, ".venv", folder=folder)
    return folder


@pytest.fixture(scope="module")
def wheel(home):
    run(UV, "build", "--wheel", "--out-dir", home, ROOT, folder=home)
    return next(home.glob("*.whl"))


def test_the_wheel_holds_the_whole_engine_and_nothing_else(wheel):
    engine = ROOT / "LRSDSegmentation"
    files = {
        path.relative_to(engine).as_posix() for kind in ("py", "lrsd") for path in engine.glob(f"lrsd/**/*.{kind}")
    }
    with ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == files | {"lrsd/py.typed"}


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_runs_outside_the_checkout(source, wheel, home):
    if source == "git" and not (ROOT / ".git").exists():
        pytest.skip("this is no git checkout")
    package = wheel if source == "wheel" else f"git+{ROOT.as_uri()}"
    # Links into uv's cache spare copying VTK and the other large packages.
    links = () if os.name == "nt" else ("--link-mode", "symlink")
    run(UV, "pip", "install", *links, "--reinstall-package", "lrsd", package, folder=home)
    run(home / ".venv" / ("Scripts" if os.name == "nt" else "bin") / "lrsd", "demo", "-o", source, folder=home)
    report = json.loads((home / source / "report.json").read_bytes())
    assert report["verdict"] == "good"
    assert 1000 < report["volume_ml"] < 2500
    assert report["lesions"]
