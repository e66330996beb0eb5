# SPDX-License-Identifier: MIT
"""Just enough of libweft, through ctypes, to load a model once and run it many times."""

import ctypes as c
import os
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Self

import numpy as np
from onnx.helper import np_dtype_to_tensor_dtype, tensor_dtype_to_np_dtype

from harness import BUILD, Array, Feed

NO_FUSION, ALLOW_NARROWING, NO_WINOGRAD = 1 << 0, 1 << 3, 1 << 4


class Type(c.Structure):
    _fields_ = (("dtype", c.c_uint32), ("rank", c.c_int32), ("dims", c.c_int64 * 8))


class DeviceOptions(c.Structure):
    _fields_ = (
        ("size", c.c_size_t),
        ("name", c.c_char_p),
        ("engine", c.c_char_p),
        ("threads", c.c_uint32),
        ("reserved", c.c_uint32),
    )


class ModelOptions(c.Structure):
    _fields_ = (("size", c.c_size_t), ("flags", c.c_uint32), ("max_setups", c.c_uint32))


class Stats(c.Structure):
    _fields_ = (
        ("size", c.c_size_t),
        ("nr_compiles", c.c_uint64),
        ("nr_constants", c.c_uint64),
        ("constant_bytes", c.c_uint64),
        ("setup_hits", c.c_uint64),
        ("setup_misses", c.c_uint64),
        ("nr_setups", c.c_uint64),
    )


class Arguments(c.Structure):
    _fields_ = (
        ("size", c.c_size_t),
        ("inputs", c.POINTER(c.c_void_p)),
        ("nr_inputs", c.c_size_t),
        ("outputs", c.POINTER(c.c_void_p)),
        ("nr_outputs", c.c_size_t),
        ("workspace", c.c_void_p),
        ("workspace_offset", c.c_uint64),
    )


class Session:
    """A model on the embedded device. Use it in a with statement."""

    def __init__(self, path: Path, threads: int = 0, flags: int = 0) -> None:
        self.lib = lib = c.CDLL(str(BUILD / "libweft.so"))
        lib.weft_last_error.restype = lib.weft_graph_input_name.restype = c.c_char_p
        lib.weft_graph_nr_inputs.restype = lib.weft_graph_nr_outputs.restype = c.c_size_t
        lib.weft_tensor_type.restype = c.POINTER(Type)
        self.tensors = ExitStack()
        self.inputs: list[Array] = []
        self.set_up_again = True

        with ExitStack() as stack:
            options = DeviceOptions(c.sizeof(DeviceOptions), b"embedded", None, threads)
            self.device = self._make(stack, "device", "device_open", c.byref(options))
            graph = self._make(stack, "graph", "onnx_load", os.fsencode(path), None)
            chosen = c.byref(ModelOptions(c.sizeof(ModelOptions), flags))
            self.model = self._make(stack, "model", "model_create", self.device, graph, chosen)
            self.queue = self._make(stack, "queue", "queue_create", self.device, None)
            self.operation = self._make(stack, "operation", "operation_create", self.model)
            self.handles = stack.pop_all()
        self.nr_outputs = lib.weft_graph_nr_outputs(graph)
        self.names = [
            lib.weft_graph_input_name(graph, c.c_size_t(index)).decode()
            for index in range(lib.weft_graph_nr_inputs(graph))
        ]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.tensors.close()
        self.handles.close()

    def run(self, feed: Feed) -> list[Array]:
        """Copies the inputs in and the outputs out. Only new types cause a new set-up."""
        values = [np.asarray(feed[name], order="C") for name in self.names]
        types = [(v.dtype, v.shape) for v in values]
        if self.set_up_again or types != [(v.dtype, v.shape) for v in self.inputs]:
            self._prepare(values)
        for tensor, value in zip(self.inputs, values, strict=True):
            tensor[...] = value
        self._call("operation_run", self.operation, self.queue)
        with ExitStack() as stack:
            outputs = [
                self._make(stack, "tensor", "operation_get_output", self.operation, c.c_size_t(i))
                for i in range(self.nr_outputs)
            ]
            return [self._view(tensor).copy() for tensor in outputs]

    def stats(self) -> Stats:
        stats = Stats(c.sizeof(Stats))
        self._call("model_get_stats", self.model, c.byref(stats))
        return stats

    def _call(self, function: str, *args: Any) -> None:
        if error := getattr(self.lib, f"weft_{function}")(*args):
            raise OSError(-error, self.lib.weft_last_error().decode(errors="replace"))

    def _make(self, owner: ExitStack, kind: str, function: str, *args: Any) -> c.c_void_p:
        handle = c.c_void_p()
        self._call(function, *args, c.byref(handle))
        owner.callback(getattr(self.lib, f"weft_{kind}_release"), handle)
        return handle

    def _view(self, tensor: c.c_void_p) -> Array:
        """An array over the tensor's memory."""
        kind, data = self.lib.weft_tensor_type(tensor).contents, c.c_void_p()
        self._call("tensor_map", tensor, c.byref(data))
        dtype, shape = tensor_dtype_to_np_dtype(kind.dtype), kind.dims[: kind.rank]
        # Not np.ctypeslib.as_array(), which keeps a new type for every size.
        size = int(np.prod(shape)) * dtype.itemsize
        layout = {"data": (data.value, False), "shape": (size,), "typestr": "|u1", "version": 3}
        memory = np.asarray(SimpleNamespace(__array_interface__=layout))
        return memory.view(dtype).reshape(shape)

    def _prepare(self, values: list[Array]) -> None:
        self.set_up_again = True
        self.tensors.close()
        count = len(values)
        types = (Type * count)(
            *(Type(np_dtype_to_tensor_dtype(v.dtype), v.ndim, v.shape) for v in values)
        )
        try:
            self._call("operation_setup", self.operation, types, c.c_size_t(count))
            by_value = False
        except OSError:
            by_value = True
        if by_value:
            data = (c.c_void_p * count)(*(v.ctypes.data for v in values))
            args = self.operation, types, data, c.c_size_t(count)
            self._call("operation_setup_with_values", *args)
        inputs = [
            self._make(self.tensors, "tensor", "tensor_create", self.device, c.byref(each), None)
            for each in types
        ]
        arguments = Arguments(c.sizeof(Arguments), (c.c_void_p * count)(*inputs), count)
        self._call("operation_prepare", self.operation, c.byref(arguments))
        self.inputs = [self._view(tensor) for tensor in inputs]
        self.set_up_again = by_value
