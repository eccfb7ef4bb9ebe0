"""Refusals. Each message names the cause and what to do, so front ends show it as it is."""


class LrsdError(Exception):
    """Something that the user can put right."""


class InputError(LrsdError):
    """A scan, data set or option cannot be used."""


class VoxelSizeError(InputError):
    """An image's header has lost its voxel size."""


class ModelError(LrsdError):
    """A model file is damaged or does not suit the job."""


class OrganNotFoundError(LrsdError):
    """The scan does not show the organ."""


class ResultError(LrsdError):
    """A result cannot be read, changed or written."""


class OtherPatientError(ResultError):
    """Two results that are to be compared do not look like one patient's."""
