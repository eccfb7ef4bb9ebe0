"""The host fails what would fail, or silently do nothing, in Slicer."""

import sys

import pytest
import slicer


@pytest.fixture
def qt(host):
    return sys.modules["qt"]


@pytest.mark.parametrize(
    "pyqt_only",
    [
        lambda qt: qt.QLabel().text(),
        lambda qt: setattr(qt.QLabel(), "mine", 1),
        lambda qt: setattr(qt.QLabel(), "text", 1),
        lambda qt: qt.QLabel(text="a"),
        lambda qt: qt.QPushButton().connect("clicked(int)", print),
        lambda qt: qt.QPushButton().clicked.emit(),
        lambda qt: qt.pyqtSignal,
        lambda qt: qt.Qt.CheckState.Checked,
        lambda qt: slicer.arrayFromVolume,
    ],
)
def test_what_only_pyqt_or_the_wheel_allows_is_refused(qt, pyqt_only):
    with pytest.raises((AttributeError, TypeError, ValueError)):
        pyqt_only(qt)


def test_a_slot_gets_as_many_arguments_as_it_has_parameters(qt):
    heard, button = [], qt.QPushButton()
    button.connect("clicked(bool)", lambda: heard.append("none"))
    button.clicked.connect(lambda checked="default": heard.append(checked))
    button.click()
    assert heard == ["none", False]


def test_an_exception_in_a_slot_or_an_observer_is_collected(qt, clinician):
    button, node = qt.QPushButton(), slicer.vtkMRMLTextNode()
    button.connect("clicked()", lambda: 1 / 0)
    node.AddObserver("ModifiedEvent", lambda *_: [][0])
    button.click()
    node.Modified()
    assert [type(error) for error in clinician.host.take_errors()] == [ZeroDivisionError, IndexError]


def test_the_node_selector_is_no_combo_box(clinician):
    with pytest.raises(AttributeError):
        _ = clinician.ui.volumeSelector.currentIndex
