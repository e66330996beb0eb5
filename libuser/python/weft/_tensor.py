# SPDX-License-Identifier: MIT
"""Tensors that stay on a device between runs, and DLPack."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _native
from ._device import Device
from ._dtypes import DTYPES, Array, DType, code_of, dense
from ._errors import Error

_DLPACK_CPU = 1


class _Memory:
    """Shows numpy a tensor's elements, and keeps the tensor for as long as numpy needs it."""

    def __init__(self, handle: _native.Handle, shape: tuple[int, ...], itemsize: int) -> None:
        self.handle = handle
        self.__array_interface__ = {
            "version": 3,
            "data": _native.tensor_map(handle),
            "shape": shape,
            "typestr": f"=u{itemsize}",
        }


class Tensor:
    """A dense tensor in a device's memory. `Tensor(array, device)` makes a copy there."""

    __slots__ = ("_handle", "device")
    _handle: _native.Handle
    device: Device

    def __init__(self, array: ArrayLike, device: Device) -> None:
        source = np.asarray(array)
        self.device = device
        self._handle = self.zeros(source.shape, source.dtype, device)._handle
        self.numpy()[...] = source

    @classmethod
    def _adopt(cls, handle: _native.Handle, device: Device) -> Self:
        tensor = cls.__new__(cls)
        tensor._handle, tensor.device = handle, device
        return tensor

    @classmethod
    def zeros(cls, shape: Iterable[int], dtype: DTypeLike, device: Device) -> Self:
        kind = (code_of(dtype, "the tensor"), tuple(shape))
        return cls._adopt(_native.tensor_create(device._handle, kind), device)

    @classmethod
    def from_dlpack(cls, source: Any, device: Device, *, copy: bool | None = None) -> Self:
        """A tensor over the memory of `source`, such as a PyTorch tensor on the CPU.

        Sharing needs dense elements, aligned to 16 bytes, and a device that can reach this
        process's memory. Otherwise the tensor is a copy or, with copy=False, BufferError is raised.
        """
        array = np.from_dlpack(source)
        if not copy:
            try:
                return cls._share(array, device)
            except (BufferError, Error) as error:
                if copy is not None:
                    raise BufferError(f"the memory cannot be shared: {error}") from None
        return cls(array, device)

    @classmethod
    def _share(cls, array: Array, device: Device) -> Self:
        if not array.flags.c_contiguous:
            raise BufferError("it is not dense and row-major")
        kind = (code_of(array.dtype, "the tensor"), array.shape)
        handle = _native.tensor_wrap(device._handle, kind, dense(array, "the tensor"))
        return cls._adopt(handle, device)

    @property
    def shape(self) -> tuple[int, ...]:
        return _native.tensor_type(self._handle)[1]

    @property
    def dtype(self) -> DType:
        return DTYPES[_native.tensor_type(self._handle)[0]]

    def numpy(self) -> Array:
        """An array over the tensor's own memory, which it keeps alive."""
        dtype = self.dtype
        return np.asarray(_Memory(self._handle, self.shape, dtype.itemsize)).view(dtype)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        array = self.numpy()
        if copy is False and dtype is not None and np.dtype(dtype) != array.dtype:
            raise ValueError("another element type needs a copy")
        return array.astype(array.dtype if dtype is None else dtype, copy=bool(copy))

    def __dlpack__(self, **options: Any) -> Any:
        return self.numpy().__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        """The CPU, since the host can map every tensor."""
        return _DLPACK_CPU, 0

    def __repr__(self) -> str:
        return f"<weft.Tensor {self.dtype}{list(self.shape)} on {self.device.name}>"
