"""Refusals. Each message names the cause and what to do, so front ends show it as it is."""


class LrsdError(Exception):
    """Something that the user can put right."""

    @property
    def for_panel(self) -> str:
        """The message for a user who clicks, and types nothing."""
        return str(self)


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


class MisplacedPointError(ResultError):
    """A point lies where no tool can use it. The arguments are the point as text, and where it lies."""

    def __str__(self) -> str:
        return (
            "The point {} lies {}. Check it: typed points are LPS millimetres, and Slicer shows RAS, so change the "
            "signs of X and Y. What no tool reaches can be painted."
        ).format(*self.args)

    @property
    def for_panel(self) -> str:
        return "The point {} lies {}. What no tool reaches can be painted.".format(*self.args)


class OtherPatientError(ResultError):
    """Two results that are to be compared do not look like one patient's."""
