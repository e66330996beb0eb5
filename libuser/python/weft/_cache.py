# SPDX-License-Identifier: MIT
"""A decoder's keys and values, which stay on the device from one step to the next."""

import struct
import threading
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from . import _native
from ._dtypes import Array
from ._errors import invalid, unsigned
from ._program import Feed, NodeArg, Program
from ._tensor import Tensor

# struct weft_cache_entry
_ENTRY = struct.Struct("NNiI")


class CacheInfo(NamedTuple):
    """The length, and the members of struct weft_cache_info."""

    length: int
    nr_entries: int
    capacity: int
    bytes: int
    nr_in_place: int
    nr_kernels: int
    setup_ns: int
    nr_recorded: int


class Cache:
    """From Session.cache(). Each run feeds the entries to the model, and keeps what comes out."""

    def __init__(
        self, program: Program, batch: int, capacity: int, entries: Iterable[tuple[str, str, int]]
    ) -> None:
        packed = b""
        for given, made, axis in entries:
            if abs(axis) >= 1 << 31:
                raise invalid(f'input "{given}" has no axis {axis}')
            packed += _ENTRY.pack(program.find_input(given), program.find_output(made), axis, 0)
        sizes = unsigned("batch", batch, 31), unsigned("capacity", capacity, 31)
        model = program.loaded().model
        self._program, self._runner = program, program.make_runner(model)
        self._lock = threading.Lock()
        pairs = _native.cache_create(self._runner, model, packed, *sizes)
        self._entries = {program.inputs[pair[0]].name: entry for entry, pair in enumerate(pairs)}
        self._inputs = {n: i for n, i in program.input_index.items() if n not in self._entries}
        self._outputs = sorted(set(program.all_outputs) - {made for _, made in pairs})

    def get_inputs(self) -> list[NodeArg]:
        """The inputs that are not cached."""
        return [self._program.inputs[index].describe() for index in self._inputs.values()]

    def get_outputs(self) -> list[NodeArg]:
        return [self._program.outputs[index].describe() for index in self._outputs]

    def run(self, output_names: Sequence[str] | None, input_feed: Feed) -> list[Array]:
        """One step, as Session.run() without the cached ports.

        An Error leaves the length as it was. After Ctrl-C, it tells whether the step had ended.
        """
        program = self._program
        wanted = program.find_outputs(output_names) if output_names else self._outputs
        cached = [name for name in input_feed if name in self._entries]
        cached += [program.outputs[index].name for index in wanted if index not in self._outputs]
        if cached:
            raise invalid(f"{cached[0]!r} is in the cache; see read() and write()")
        values: list[Any] = [...] * len(program.inputs)
        given = program.order(input_feed, self._inputs)
        for index, value in zip(self._inputs.values(), given, strict=True):
            values[index] = value
        with self._lock:
            outputs = _native.cache_run(self._runner, values, program.convert)
        return [self._to_array(outputs[index]) for index in wanted]

    @property
    def length(self) -> int:
        """Positions in the longest entry."""
        return _native.cache_info(self._runner)[0]

    def info(self) -> CacheInfo:
        return CacheInfo(*_native.cache_info(self._runner))

    def truncate(self, length: int) -> None:
        """Forgets the positions from `length` on."""
        with self._lock:
            _native.cache_truncate(self._runner, unsigned("length", length))

    def read(self, name: str) -> Array:
        """A copy of the entry that feeds the input `name`."""
        with self._lock:
            return self._to_array(_native.cache_read(self._runner, self._find(name)))

    def write(self, name: str, value: object) -> None:
        """Replaces an entry with an array or tensor that differs from it at most in length."""
        entry, program = self._find(name), self._program
        if not isinstance(value, Tensor):
            array = program.to_array(program.find_input(name), value)
            value = Tensor(array, program.options.device)
        with self._lock:
            _native.cache_write(self._runner, entry, program.handle_of(value, f'input "{name}"'))

    def _find(self, name: str) -> int:
        if name not in self._entries:
            raise invalid(f"the cache has no input {name!r}")
        return self._entries[name]

    def _to_array(self, handle: _native.Handle) -> Array:
        device = self._program.options.device
        tensor = Tensor._adopt(handle, device)
        if device.name == "embedded":
            return tensor.numpy()
        # An accel node's memory is limited, and can be lost, which mapping it again tells.
        array = tensor.numpy().copy()
        _native.tensor_map(handle)
        return array
