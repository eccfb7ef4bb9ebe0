"""What the panel's sections have in common."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from lrsd.case.case import Case
from lrsd.errors import LrsdError
from lrsd.geometry.regions import volume_ml
from LRSDSegmentationLib.scene.result import Result
from LRSDSegmentationLib.session import Session

Ui = Any
"""The panel's widgets, by their names in the .ui file."""

_MOST_CHANGES = 3
_COLOURS = {"good": "#d5efd5", "warning": "#ffe9b3", "error": "#fbd5d5"}


def addSections(ui: Ui, fileName: str) -> qt.QWidget:
    """Put the widget of a further .ui file above Advanced, and add its controls to `ui`."""
    widget = slicer.util.loadUI(str(Path(__file__).parents[2] / "Resources" / "UI" / fileName))
    layout = ui.reviewSection.parent().layout()
    layout.insertWidget(layout.indexOf(ui.advancedSection), widget)
    ui.__dict__.update(vars(slicer.util.childWidgetVariables(widget)))
    return widget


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
        except LrsdError as error:
            self.say(error.for_panel, "error")
        except OSError as error:
            self.say(str(error), "error")
        except Exception as error:
            self.say(
                _("Something went wrong ({kind}). The log has the details.").format(kind=type(error).__name__), "error"
            )
            raise
        finally:
            self.session.notify()


class EditingSection(Section):
    """Says what each edit did to the volumes, since a tool may act on slices that are out of sight."""

    def attempt(self, action: Callable[[], object]) -> None:
        def reported() -> None:
            result = self.session.result
            before = None if result is None else result.case
            action()
            if result is not None and before is not None and (changes := _changes(before, result.case)):
                self.say(f"{changes}\n{self._said}".strip())

        super().attempt(reported)

    def say(self, text: str, mood: str = "") -> None:
        self._said, self._saidOf = text, self.session.result and self.session.result.case
        super().say(text, mood)

    def refresh(self) -> None:
        """What was said of one edit would pass for the outcome of a later one, made elsewhere."""
        if self.session.result is not None and self.session.result.case is not self._saidOf:
            self.say("")


def _volumes(case: Case) -> dict[str, tuple[str, float]]:
    return {
        each.id: (each.name, volume_ml(each.region)) for each in case.structures() if each.kind in ("organ", "lesion")
    }


def _changes(old: Case, new: Case) -> str:
    if new is old:
        return ""
    before, texts = _volumes(old), []
    for key, (name, ml) in _volumes(new).items():
        if key not in before:
            texts.append(_("{name}: {ml:.1f} ml").format(name=name, ml=ml))
        elif abs(change := ml - before[key][1]) >= 0.05:
            texts.append(_("{name} {change:+.1f} ml").format(name=name, change=change))
    if not texts and new.corrections.moves != old.corrections.moves:
        return _("Done. The volume is as it was.")
    return ", ".join(texts[:_MOST_CHANGES] + ["…"] * (len(texts) > _MOST_CHANGES))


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
