"""What the panel's sections have in common."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from lrsd.errors import LrsdError
from LRSDSegmentationLib.scene.result import Result
from LRSDSegmentationLib.session import Session

Ui = Any
"""The panel's widgets, by their names in the .ui file."""

_COLOURS = {"good": "#d5efd5", "warning": "#ffe9b3", "error": "#fbd5d5"}


def showText(label: qt.QLabel, text: str, mood: str = "") -> None:
    """The .ui file makes each such label plain text. Both colours are set, so that it reads in any theme."""
    label.text = text
    label.visible = bool(text)
    label.styleSheet = f"color: black; background: {_COLOURS[mood]}; padding: 3px" if mood else ""


class Section:
    """Turns clicks into calls on the session, and draws the session's state in `refresh`."""

    def __init__(self, ui: Ui, session: Session, messageLabel: qt.QLabel) -> None:
        self.ui, self.session, self._messageLabel = ui, session, messageLabel
        self.say("")

    @property
    def result(self) -> Result:
        """For the actions of controls that are enabled only while there is a result."""
        assert self.session.result is not None
        return self.session.result

    def refresh(self) -> None:
        raise NotImplementedError

    def leave(self) -> None:
        """Take this section's drawings out of the views, and give the mouse back."""

    def say(self, text: str, mood: str = "") -> None:
        showText(self._messageLabel, text, mood)

    def onClick(self, button: qt.QAbstractButton, action: Callable[[], object]) -> None:
        """Unlike `toggled`, `clicked` is not sent when `refresh` sets a button."""
        button.connect("clicked()", lambda: self.attempt(action))

    def attempt(self, action: Callable[[], object]) -> None:
        """Do it, or say why not where the user is looking."""
        self.say("")
        try:
            action()
        except (LrsdError, OSError) as error:
            self.say(str(error), "error")
        except Exception as error:
            self.say(
                _("Something went wrong ({kind}). The log has the details.").format(kind=type(error).__name__), "error"
            )
            raise
        finally:
            self.session.notify()


@contextmanager
def waitCursor() -> Iterator[None]:
    qt.QApplication.setOverrideCursor(qt.QCursor(qt.Qt.BusyCursor))
    try:
        yield
    finally:
        qt.QApplication.restoreOverrideCursor()


def choosePath(dialog: Callable[..., str], caption: str, *more: str) -> Path | None:
    """Ask with one of QFileDialog's static functions."""
    path = dialog(slicer.util.mainWindow(), caption, *more)
    return Path(path) if path else None
