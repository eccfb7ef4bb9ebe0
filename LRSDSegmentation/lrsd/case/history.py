"""Undo and redo."""

from dataclasses import replace

from lrsd.case.case import Case


class History:
    """The present case and the way back. Earlier cases are kept without their masks, so a step costs little memory."""

    def __init__(self, case: Case) -> None:
        self.current = case
        self._past: list[Case] = []
        self._future: list[Case] = []

    @property
    def can_undo(self) -> bool:
        return bool(self._past)

    @property
    def can_redo(self) -> bool:
        return bool(self._future)

    def push(self, case: Case) -> None:
        """Make `case` the present one. An edit that changed nothing is no step."""
        if case is not self.current:
            self._past.append(replace(self.current))
            self._future.clear()
            self.current = case

    def undo(self) -> Case:
        return self._move(self._past, self._future)

    def redo(self) -> Case:
        return self._move(self._future, self._past)

    def _move(self, source: list[Case], target: list[Case]) -> Case:
        if source:
            target.append(replace(self.current))
            self.current = source.pop()
        return self.current
