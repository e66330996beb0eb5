# SPDX-License-Identifier: MIT
"""Just enough of libweft, through ctypes, to load a model once and run it many times."""

import ctypes as c
import os
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

import numpy as np
from onnx.helper import np_dtype_to_tensor_dtype, tensor_dtype_to_np_dtype

from harness import BUILD, Array, Feed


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


class Stats(c.Structure):
    _fields_ = (
        ("size", c.c_size_t),
        ("nr_compiles", c.c_uint64),
        ("nr_constants", c.c_uint64),
        ("constant_bytes", c.c_uint64),
        ("setup_hits", c.c_uint64),
        ("setup_misses", c.c_uint64),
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

    def __init__(self, path: Path, threads: int = 0) -> None:
        self.lib = lib = c.CDLL(str(BUILD / "libweft.so"))
        lib.weft_last_error.restype = lib.weft_graph_input_name.restype = c.c_char_p
        lib.weft_graph_nr_inputs.restype = lib.weft_graph_nr_outputs.restype = c.c_size_t
        lib.weft_operation_output_type.restype = c.POINTER(Type)
        self.tensors = ExitStack()
        self.inputs: list[Array] = []
        self.outputs: list[Array] = []

        with ExitStack() as stack:
            options = DeviceOptions(c.sizeof(DeviceOptions), b"embedded", None, threads)
            self.device = self._make(stack, "device", "device_open", c.byref(options))
            graph = self._make(stack, "graph", "onnx_load", os.fsencode(path), None)
            self.model = self._make(stack, "model", "model_create", self.device, graph, None)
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
        values = [feed[name] for name in self.names]
        if [(v.dtype, v.shape) for v in values] != [(v.dtype, v.shape) for v in self.inputs]:
            self._prepare(values)
        for tensor, value in zip(self.inputs, values, strict=True):
            tensor[...] = value
        self._call("operation_run", self.operation, self.queue)
        return [tensor.copy() for tensor in self.outputs]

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

    def _make_tensors(self, types: list[Type]) -> tuple[c.Array[c.c_void_p], list[Array]]:
        """New tensors' handles, and arrays over their memory."""
        handles, arrays = [], []
        for each in types:
            args = self.device, c.byref(each), None
            handles.append(self._make(self.tensors, "tensor", "tensor_create", *args))
            data = c.POINTER(c.c_uint8)()
            self._call("tensor_map", handles[-1], c.byref(data))
            dtype, shape = tensor_dtype_to_np_dtype(each.dtype), each.dims[: each.rank]
            memory = np.ctypeslib.as_array(data, (int(np.prod(shape)) * dtype.itemsize,))
            arrays.append(memory.view(dtype).reshape(shape))
        return (c.c_void_p * len(handles))(*handles), arrays

    def _prepare(self, values: list[Array]) -> None:
        self.inputs, self.outputs = [], []
        self.tensors.close()
        types = [Type(np_dtype_to_tensor_dtype(v.dtype), v.ndim, v.shape) for v in values]
        count = len(types)
        self._call("operation_setup", self.operation, (Type * count)(*types), c.c_size_t(count))
        output_types = [
            self.lib.weft_operation_output_type(self.operation, c.c_size_t(index)).contents
            for index in range(self.nr_outputs)
        ]
        inputs, input_arrays = self._make_tensors(types)
        outputs, output_arrays = self._make_tensors(output_types)
        arguments = Arguments(c.sizeof(Arguments), inputs, len(inputs), outputs, len(outputs))
        self._call("operation_prepare", self.operation, c.byref(arguments))
        self.inputs, self.outputs = input_arrays, output_arrays
