"""A result's measurements as a table node."""

import slicer
import vtk
from slicer.i18n import tr as _

from lrsd.case.case import Case


def fillTable(node: slicer.vtkMRMLTableNode, case: Case) -> None:
    rows = case.measurements()
    columns: dict[str, list[str | float]] = {
        _("Organ"): [row.title for row in rows],
        _("Volume (ml)"): [round(row.volume_ml, 1) for row in rows],
        _("Extent"): [_("cut by the scan's edge") if row.incomplete else _("whole") for row in rows],
        _("Accepted lesions"): [row.lesion_count for row in rows],
        _("Lesion volume (ml)"): [round(row.lesion_ml, 1) for row in rows],
        _("Burden (%)"): [round(row.burden_percent, 1) for row in rows],
        _("Undecided candidates"): [row.candidate_count for row in rows],
        _("Candidate volume (ml)"): [round(row.candidate_ml, 1) for row in rows],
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
