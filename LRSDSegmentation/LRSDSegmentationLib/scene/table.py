"""A result's measurements as a table node."""

import math
from collections.abc import Sequence

import slicer
import vtk
from slicer.i18n import tr as _

from lrsd.case.case import Case
from lrsd.geometry.regions import volume_ml


def fillTable(node: slicer.vtkMRMLTableNode, case: Case) -> None:
    """A row for each organ, then one for each structure that is neither organ nor lesion."""
    organs = case.measurements()
    others = [each for each in case.structures() if each.kind not in ("organ", "lesion")]
    noTexts, noNumbers = [""] * len(others), [math.nan] * len(others)
    columns: dict[str, Sequence[str | float]] = {
        _("Organ"): [row.title for row in organs] + [each.name for each in others],
        _("Volume (ml)"): [round(row.volume_ml, 1) for row in organs]
        + [round(volume_ml(each.region), 1) for each in others],
        _("Extent"): [_("cut by the scan's edge") if row.incomplete else _("whole") for row in organs] + noTexts,
        _("Accepted lesions"): [float(row.lesion_count) for row in organs] + noNumbers,
        _("Lesion volume (ml)"): [round(row.lesion_ml, 1) for row in organs] + noNumbers,
        _("Burden (%)"): [round(row.burden_percent, 1) for row in organs] + noNumbers,
        _("Burden assessed"): [_("yes") if row.burden_assessed else _("not assessed") for row in organs] + noTexts,
        _("Undecided candidates"): [float(row.candidate_count) for row in organs] + noNumbers,
        _("Candidate volume (ml)"): [round(row.candidate_ml, 1) for row in organs] + noNumbers,
    }
    table = vtk.vtkTable()
    for name, values in columns.items():
        column = vtk.vtkStringArray() if isinstance(values[0], str) else vtk.vtkDoubleArray()
        column.SetName(name)
        for value in values:
            column.InsertNextValue(value)
        table.AddColumn(column)
    with slicer.util.NodeModify(node):
        node.SetAndObserveTable(table)
        node.SetUseColumnTitleAsColumnHeader(True)
        node.SetLocked(True)
