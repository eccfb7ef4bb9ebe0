"""Advanced: the method, and the model with its card. The model decides which organs are on offer."""

from dataclasses import replace
from pathlib import Path

import qt
from slicer.i18n import tr as _

from lrsd.model.files import load_models
from lrsd.organs import GROUPS, ORGANS, Organ
from lrsd.settings import DEFAULT, PAPER
from lrsd.worker import messages
from LRSDSegmentationLib.panel.section import Section, Ui, choosePath, waitCursor
from LRSDSegmentationLib.session import Session


class AdvancedSection(Section):
    def __init__(self, ui: Ui, session: Session) -> None:
        super().__init__(ui, session, ui.advancedMessage)
        self._model: Path | None = None
        self._organs: list[str] = []
        methods = {
            _("Default"): DEFAULT,
            _("SRDM (2015 paper)"): replace(DEFAULT, method="srdm"),
            _("LRSD as in the 2017 paper"): PAPER,
        }
        self._settings = list(methods.values())
        ui.methodChoice.addItems(list(methods))
        self._offer(list(ORGANS.values()))
        self.onClick(ui.chooseModelButton, self._chooseModel)
        self.onClick(ui.bundledModelButton, lambda: self.useModel(None))
        ui.organChoice.connect("activated(int)", lambda: self.attempt(self._showCard))
        ui.advancedSection.connect("contentsCollapsed(bool)", lambda: self.attempt(self._showCard))

    def choices(self) -> messages.Choices:
        settings, model = self._settings[self.ui.methodChoice.currentIndex], self._model
        return messages.Choices(self._organ, settings, None if model is None else str(model))

    def refresh(self) -> None:
        self.ui.bundledModelButton.enabled = self._model is not None

    def useModel(self, path: Path | None) -> None:
        """A file that is no model is refused, and the earlier choice stands."""
        with waitCursor():
            organs = list(ORGANS.values()) if path is None else [model.organ for model in load_models(None, path)]
        self._model = path
        self.ui.modelEdit.text = "" if path is None else str(path)
        self._offer(organs)
        self._showCard()

    @property
    def _organ(self) -> str:
        return self._organs[self.ui.organChoice.currentIndex]

    def _offer(self, organs: list[Organ]) -> None:
        titles = {organ.name: organ.title for organ in organs}
        titles |= {
            name: _("Both {organs}").format(organs=name)
            for name, parts in GROUPS.items()
            if set(parts) <= titles.keys()
        }
        earlier = self._organ if self._organs else None
        self._organs = list(titles)
        self.ui.organChoice.clear()
        self.ui.organChoice.addItems(list(titles.values()))
        self.ui.organChoice.currentIndex = self._organs.index(earlier) if earlier in self._organs else 0

    def _chooseModel(self) -> None:
        path = choosePath(qt.QFileDialog.getOpenFileName, _("Choose a model"), "", _("Models") + " (*.lrsd);;* (*)")
        if path is not None:
            self.useModel(path)

    def _showCard(self) -> None:
        self.ui.cardText.plainText = ""
        if not self.ui.advancedSection.collapsed:
            with waitCursor():
                self.ui.cardText.plainText = "\n\n".join(model.card for model in load_models(self._organ, self._model))
