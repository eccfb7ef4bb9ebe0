"""DICOM series, from their files to a scan."""
