# SPDX-License-Identifier: MIT
"""The exceptions, and the checks of numbers and names on their way to C."""

import errno
import operator


class Error(OSError):
    """A failure of the library. `errno` is the code that its C function gave."""

    def __str__(self) -> str:
        return self.strerror or super().__str__()


class InvalidArgument(Error, ValueError):
    """A wrong name, type, shape or option, a malformed model, or an index out of range."""


class NoSuchFile(Error, FileNotFoundError):
    """A model, its external data or a device node does not exist."""


class Unsupported(Error, NotImplementedError):
    """An operator or a type that Weft, or this device, does not have."""


class OutOfMemory(Error, MemoryError):
    """The host or the device has no room, or a tenant's limit or `workspace_limit` is reached."""


class Cancelled(Error):
    """The job was cancelled by something other than Ctrl-C or its future."""


_CLASSES: dict[int, type[Error]] = {
    errno.EINVAL: InvalidArgument,
    errno.ERANGE: InvalidArgument,
    errno.E2BIG: InvalidArgument,
    errno.EXDEV: InvalidArgument,
    errno.ENOENT: NoSuchFile,
    errno.ENOTSUP: Unsupported,
    errno.ENOMEM: OutOfMemory,
    errno.ENOSPC: OutOfMemory,
    errno.ECANCELED: Cancelled,
}


def make_error(code: int, message: bytes) -> Error:
    return _CLASSES.get(code, Error)(code, message.decode(errors="backslashreplace"))


def invalid(message: str) -> InvalidArgument:
    return InvalidArgument(errno.EINVAL, message)


def unsigned(what: str, value: int, bits: int = 64) -> int:
    """Returns `value`, which C would otherwise cut down to `bits` without a word."""
    number = operator.index(value)
    if not 0 <= number < 1 << bits:
        raise invalid(f"{what} must be from 0 to 2**{bits} - 1, not {number}")
    return number
