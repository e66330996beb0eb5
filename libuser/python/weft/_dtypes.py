# SPDX-License-Identifier: MIT
"""Element types, between numpy and the library, which numbers them as ONNX does."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ._errors import invalid

Array = NDArray[Any]
DType = np.dtype[Any]

BFLOAT16 = 16
# numpy's name, and ONNX's.
NAMES = {
    1: ("float32", "float"),
    2: ("uint8", "uint8"),
    3: ("int8", "int8"),
    4: ("uint16", "uint16"),
    5: ("int16", "int16"),
    6: ("int32", "int32"),
    7: ("int64", "int64"),
    9: ("bool", "bool"),
    10: ("float16", "float16"),
    11: ("float64", "double"),
    12: ("uint32", "uint32"),
    13: ("uint64", "uint64"),
    BFLOAT16: ("bfloat16", "bfloat16"),
}


class _DTypes(dict[int, DType]):
    def __missing__(self, code: int) -> DType:
        """numpy has no bfloat16, and few need it."""
        try:
            import ml_dtypes
        except ImportError as error:
            raise ImportError("bfloat16 arrays need ml_dtypes: pip install ml_dtypes") from error
        return self.setdefault(code, np.dtype(ml_dtypes.bfloat16))


class _Codes(dict[DType, int]):
    def __missing__(self, dtype: DType) -> int:
        """0 for a type that the library lacks."""
        if dtype.name == "bfloat16" and dtype.isnative:
            return self.setdefault(dtype, BFLOAT16)
        return 0


DTYPES = _DTypes({code: np.dtype(name) for code, (name, _) in NAMES.items() if code != BFLOAT16})
CODES = _Codes({dtype: code for code, dtype in DTYPES.items()})


def code_of(dtype: DTypeLike, what: str) -> int:
    """The library's number for `dtype`, in either byte order."""
    chosen = np.dtype(dtype)
    code = CODES[chosen if chosen.isnative else chosen.newbyteorder()]
    if not code:
        raise invalid(f"{what} has element type {chosen}, which Weft lacks")
    return code


def dense(array: Array, what: str) -> Array:
    """`array` as the library takes it, which is a copy only if it has to be."""
    if array.ndim > 8:
        raise invalid(f"{what} has {array.ndim} axes, and a tensor at most 8")
    return np.asarray(array, DTYPES[code_of(array.dtype, what)], order="C")
