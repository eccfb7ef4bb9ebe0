"""A case as files: the result folder, the segmentation, DICOM, surfaces and the report."""
