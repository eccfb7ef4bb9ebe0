"""Segments diseased livers and lungs in CT, tumours included.

    case = lrsd.segment("scan.nii.gz")
    lrsd.write_result(case, "result")

Each name is imported when first used, so that `import lrsd` costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lrsd.api import approve as approve
    from lrsd.api import compare as compare
    from lrsd.api import correct as correct
    from lrsd.api import first_step as first_step
    from lrsd.api import redo as redo
    from lrsd.api import segment as segment
    from lrsd.api import undo as undo
    from lrsd.api import update_result as update_result
    from lrsd.api import write_result as write_result
    from lrsd.batch.running import segment_folder as segment_folder
    from lrsd.case.case import Case as Case
    from lrsd.errors import LrsdError as LrsdError
    from lrsd.evaluation.running import evaluate as evaluate
    from lrsd.export.dicom_seg import export_dicom_seg as export_dicom_seg
    from lrsd.export.folder import read_result as read_result
    from lrsd.export.follow_up.folder import write_comparison as write_comparison
    from lrsd.export.rtstruct import export_rtstruct as export_rtstruct
    from lrsd.runtime.executors import open_executor as open_executor
    from lrsd.settings import Settings as Settings
    from lrsd.training.cross_validation import cross_validate as cross_validate
    from lrsd.training.workflow import train as train

__version__ = "0.1.0"

_HOMES = {
    "Case": "case.case",
    "LrsdError": "errors",
    "Settings": "settings",
    "approve": "api",
    "compare": "api",
    "correct": "api",
    "cross_validate": "training.cross_validation",
    "evaluate": "evaluation.running",
    "export_dicom_seg": "export.dicom_seg",
    "export_rtstruct": "export.rtstruct",
    "first_step": "api",
    "open_executor": "runtime.executors",
    "read_result": "export.folder",
    "redo": "api",
    "segment": "api",
    "segment_folder": "batch.running",
    "train": "training.workflow",
    "undo": "api",
    "update_result": "api",
    "write_comparison": "export.follow_up.folder",
    "write_result": "api",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'lrsd' has no attribute {name!r}")
    return getattr(import_module(f"lrsd.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
