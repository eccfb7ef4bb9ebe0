"""One application for all of the panel's tests, with an empty scene for each. No test may leave an error behind."""

import sys

import pytest


@pytest.fixture(scope="session")
def host(tmp_path_factory):
    from slicer_host.application import boot

    host = boot()
    host.use_folder(tmp_path_factory.mktemp("slicer") / "Données 患者")
    return host


@pytest.fixture(scope="session")
def open_panel(host):
    """Holds the panel open between tests, since its worker takes a while to start."""
    from slicer_host.clinician import Clinician

    panels = [Clinician(host)]
    yield panels
    panels[-1].quit()


@pytest.fixture
def clinician(host, open_panel, monkeypatch):
    monkeypatch.setattr(sys, "excepthook", host.note_error)
    open_panel[-1].reset()
    yield open_panel[-1]
    host.scene.Clear()
    open_panel[-1].wait()
    assert host.take_errors() == []


@pytest.fixture
def restart(host, open_panel):
    """Quit, and give the clinician at a new panel in an empty scene."""

    def restarted():
        open_panel[-1].quit()
        host.scene.Clear()
        open_panel.append(type(open_panel[-1])(host))
        return open_panel[-1]

    return restarted


@pytest.fixture
def red(clinician, request):
    """The axial view of the phantom, which takes real mouse events."""
    from slicer_host.views import SliceView

    view = SliceView(clinician.host, clinician.host.slices["Red"], (300, 300))
    request.getfixturevalue("phantom")
    view.logic.FitSliceToBackground()
    view.logic.SetSliceOffset(0)
    view.picture()
    yield view
    view.close()


@pytest.fixture
def three_d(clinician, request):
    """The 3-D view of the phantom, from the front."""
    from slicer_host.views import ThreeDView

    view = next(iter(clinician.host.layout.three_d), None) or ThreeDView(clinician.host, (200, 200))
    camera = view.renderer.GetActiveCamera()
    camera.SetFocalPoint(0, 0, 0)
    camera.SetPosition(0, 500, 0)
    camera.SetViewUp(0, 0, 1)
    request.getfixturevalue("phantom")
    view.picture()
    return view


@pytest.fixture
def phantom(clinician):
    """The clinician, looking at a result that has leaked into a neighbour. It needs neither model nor worker."""
    from support import phantoms

    clinician.session.open(phantoms.case("leak"), clinician.load(phantoms.scan().volume))
    clinician.wait()
    return clinician
