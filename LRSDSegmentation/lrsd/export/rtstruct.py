"""A result as a DICOM RT Structure Set that refers to its CT series, for a treatment planning system."""

from collections import defaultdict
from datetime import datetime
from pathlib import Path

import numpy as np
from pydicom import uid
from pydicom.dataset import Dataset, FileMetaDataset

from lrsd import __version__
from lrsd.case.case import Case
from lrsd.case.structures import Structure
from lrsd.export import dicom_source
from lrsd.geometry.contours import keyhole_polygons
from lrsd.geometry.volume import Grid
from lrsd.io.dicom.files import read_dataset
from lrsd.io.dicom.headers import conforming_header
from lrsd.io.dicom.slices import Slice

_KIND = "DICOM RTSTRUCT"
_SERIES_NUMBER = 301
_STUDY_CLASS = "1.2.840.10008.3.1.2.3.1"
"""Detached Study Management, which planning systems expect in the reference to the study."""
_COPIED = (
    *("SpecificCharacterSet", "PatientName", "PatientID", "IssuerOfPatientID", "PatientBirthDate", "PatientSex"),
    *("PatientIdentityRemoved", "DeidentificationMethod", "DeidentificationMethodCodeSequence"),
    *("StudyDate", "StudyTime", "StudyID", "StudyDescription", "AccessionNumber", "ReferringPhysicianName"),
)
_REFERENCE = ("SOPClassUID", "SOPInstanceUID", "SeriesInstanceUID", "NumberOfFrames")


def export_rtstruct(case: Case, source: Path | str, target: Path | str, *, series: int | None = None) -> None:
    """Write one ROI for each of the case's structures to `target`. `source` is the DICOM that `case` was made from."""
    dicom_source.check_export(case, Path(target), _KIND)
    with dicom_source.source_series(case, Path(source), series, _KIND) as slices:
        header = conforming_header(slices[0])
        files = {file: read_dataset(file, _REFERENCE) or Dataset() for file in {each.file for each in slices}}
    with dicom_source.writing(Path(target), _KIND) as partial:
        structure_set = _empty_set(case, header)
        images = [_image(files[each.file], each) for each in slices]
        series_uids = [files[each.file].SeriesInstanceUID for each in slices]
        structure_set.ReferencedFrameOfReferenceSequence = [_referenced_frame(header, images, series_uids)]
        _add_rois(structure_set, case, [dicom_source.slice_grid(each) for each in slices], images)
        structure_set.save_as(partial, enforce_file_format=True)


def _item(**attributes: object) -> Dataset:
    item = Dataset()
    for keyword, value in attributes.items():
        setattr(item, keyword, value)
    return item


def _empty_set(case: Case, header: Dataset) -> Dataset:
    if not (header.StudyInstanceUID and header.FrameOfReferenceUID):
        raise ValueError("nothing to refer to")
    date, time = datetime.now().strftime("%Y%m%d %H%M%S").split()
    structure_set = _item(
        SOPClassUID=uid.RTStructureSetStorage,
        SOPInstanceUID=uid.generate_uid(prefix=None),
        InstanceCreationDate=date,
        InstanceCreationTime=time,
        InstanceNumber=1,
        StudyInstanceUID=header.StudyInstanceUID,
        FrameOfReferenceUID=header.FrameOfReferenceUID,
        PositionReferenceIndicator=header.get("PositionReferenceIndicator"),
        Modality="RTSTRUCT",
        SeriesInstanceUID=uid.generate_uid(prefix=None),
        SeriesNumber=_SERIES_NUMBER,
        SeriesDescription=dicom_source.series_description(case),
        OperatorsName=None,
        Manufacturer=dicom_source.MANUFACTURER,
        ManufacturerModelName=dicom_source.MODEL_NAME,
        SoftwareVersions=__version__,
        StructureSetLabel="LRSD",
        StructureSetDate=date,
        StructureSetTime=time,
        # Approval for treatment is given in the planning system.
        ApprovalStatus="UNAPPROVED",
    )
    for keyword in filter(header.__contains__, _COPIED):
        structure_set.add(header[keyword])
    if not (structure_set.get("DeidentificationMethod") or structure_set.get("DeidentificationMethodCodeSequence")):
        structure_set.pop("PatientIdentityRemoved", None)
    structure_set.file_meta = FileMetaDataset()
    # With explicit types, a contour could not be longer than 64 kB.
    structure_set.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
    return structure_set


def _image(header: Dataset, ct_slice: Slice) -> Dataset:
    image = _item(ReferencedSOPClassUID=header.SOPClassUID, ReferencedSOPInstanceUID=header.SOPInstanceUID)
    if int(header.get("NumberOfFrames") or 1) > 1:
        image.ReferencedFrameNumber = ct_slice.frame + 1
    return image


def _referenced_frame(header: Dataset, images: list[Dataset], series_uids: list[str]) -> Dataset:
    """An anonymiser may have put each slice in a series of its own."""
    members = defaultdict(list)
    for image, series_uid in zip(images, series_uids, strict=True):
        members[series_uid].append(image)
    study = _item(
        ReferencedSOPClassUID=_STUDY_CLASS,
        ReferencedSOPInstanceUID=header.StudyInstanceUID,
        RTReferencedSeriesSequence=[
            _item(SeriesInstanceUID=key, ContourImageSequence=each) for key, each in members.items()
        ],
    )
    return _item(FrameOfReferenceUID=header.FrameOfReferenceUID, RTReferencedStudySequence=[study])


def _add_rois(structure_set: Dataset, case: Case, grids: list[Grid], images: list[Dataset]) -> None:
    structures = dicom_source.exported_structures(case)
    names = dicom_source.labels_of(structures, is_unicode="SpecificCharacterSet" in structure_set)
    rois, outlines, observations = [], [], []
    for number, (structure, name) in enumerate(zip(structures, names, strict=True), 1):
        rois.append(
            _item(
                ROINumber=number,
                ReferencedFrameOfReferenceUID=structure_set.FrameOfReferenceUID,
                ROIName=name,
                ROIGenerationAlgorithm=dicom_source.algorithm_of(case, structure),
            )
        )
        outlines.append(_item(ReferencedROINumber=number, ROIDisplayColor=list(structure.colour)))
        if contours := _contours(structure, grids, images):
            outlines[-1].ContourSequence = contours
        # Whether a lesion is a target volume is for the planner to say.
        kind = "ORGAN" if structure.kind == "organ" else None
        observations.append(
            _item(ObservationNumber=number, ReferencedROINumber=number, RTROIInterpretedType=kind, ROIInterpreter=None)
        )
    structure_set.StructureSetROISequence = rois
    structure_set.ROIContourSequence = outlines
    structure_set.RTROIObservationsSequence = observations


def _contours(structure: Structure, grids: list[Grid], images: list[Dataset]) -> list[Dataset]:
    contours = []
    for index, part in dicom_source.on_slices(structure.region, grids):
        for polygon in keyhole_polygons(part.array[0]):
            points = part.grid.points(np.insert(polygon, 0, 0, axis=1))
            contour = _item(
                ContourImageSequence=[images[index]],
                ContourGeometricType="CLOSED_PLANAR",
                NumberOfContourPoints=len(points),
            )
            text = "\\".join(map("{:.4f}".format, points.ravel().tolist()))
            # As bytes, since pydicom would check every number. The file holds no types, so it reads as decimals.
            contour.add_new("ContourData", "OB", (text + " " * (len(text) % 2)).encode())
            contours.append(contour)
    return contours
