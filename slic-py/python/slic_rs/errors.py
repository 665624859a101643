"""What the package raises. An argument of the wrong type is a plain `TypeError`, and a missing file an `OSError`."""


class SlicError(Exception):
    """The base of this package's exceptions."""


class OptionError(SlicError, ValueError):
    """An option is out of range, or does not suit the image or the mode."""


class InputError(SlicError, ValueError):
    """An image, a mask, seeds or an output cannot be used as they are."""

    first_not_finite: list[int] | None = None
    """The index of the first sample that is NaN or infinite, if such samples are the cause."""


class DeviceError(SlicError, RuntimeError):
    """The GPU or its driver failed."""


class DeviceUnavailableError(DeviceError):
    """The GPU that was asked for cannot be used."""


class OutOfMemoryError(SlicError, MemoryError):
    """The job does not fit the memory of the device or of the host, or the memory limit."""


class FileError(SlicError, OSError):
    """A file is damaged or of a kind that is not supported, or a scratch file failed."""


class SlicWarning(UserWarning):
    """A sign that the result is not what was wanted. Its text names the cure."""
