"""The ordered log of a case's edits. Undo and redo move through it, and it is stored whole."""

from dataclasses import dataclass, replace
from functools import reduce

from lrsd.case.corrections import Corrections
from lrsd.case.edits import Change, Edit


@dataclass(frozen=True, eq=False)
class EditLog:
    label: str
    """As it was before the first edit."""
    done: tuple[Edit, ...] = ()
    undone: tuple[Edit, ...] = ()
    """The next to redo comes first."""

    @property
    def changes(self) -> list[Change]:
        """Those of all edits, done or undone."""
        return [change for edit in (*self.done, *self.undone) for change in edit.changes]

    def appended(self, edit: Edit) -> "EditLog":
        return replace(self, done=(*self.done, edit), undone=())

    def stepped_back(self) -> "EditLog":
        return replace(self, done=self.done[:-1], undone=(self.done[-1], *self.undone))

    def stepped_forward(self) -> "EditLog":
        return replace(self, done=(*self.done, self.undone[0]), undone=self.undone[1:])

    def replay(self) -> Corrections:
        """No tool runs, so this is quick."""
        return reduce(Corrections.after, self.done, Corrections(self.label))
