# SPDX-License-Identifier: MIT
"""An imported graph on a device: its ports by name, and the runners that threads take turns at."""

import os
from array import array
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from . import _device, _native
from ._device import Device
from ._dtypes import DTYPES, NAMES, Array, dense
from ._errors import invalid
from ._tensor import Tensor

Feed = Mapping[str, Any]
Source = str | os.PathLike[str] | bytes

# enum weft_onnx_item_kind
_INPUT, _OUTPUT, _OPTIONAL_INPUT = 1, 3, 4
# enum wish
NOTHING, ARRAY, TENSOR = range(3)


@dataclass(frozen=True)
class NodeArg:
    """An input or output, as the file declares it. A dynamic axis is its name, or None."""

    name: str
    type: str  # such as "tensor(float)"
    shape: list[int | str | None]  # empty also if the rank is not declared


class Port(NamedTuple):
    kind: int
    name: str
    code: int
    dims: tuple[int, ...] | None
    axes: tuple[str | None, ...]

    def describe(self) -> NodeArg:
        pairs = zip(self.dims or (), self.axes, strict=False)
        element = NAMES[self.code][1] if self.code else "undefined"
        return NodeArg(self.name, f"tensor({element})", [n if n >= 0 else a for n, a in pairs])


class Options(NamedTuple):
    device: Device
    donated: Collection[str]
    priority: int
    flags: int
    max_setups: int
    max_streams: int
    workspace_limit: int


class Loaded(NamedTuple):
    """What the child of a fork cannot use."""

    forks: int
    model: _native.Handle
    idle: list[_native.Handle]


_inherited: list[Loaded] = []


def _unknown(what: str, name: object, known: Collection[str]) -> Exception:
    names = ", ".join(map(repr, list(known)[:10])) + (", ..." if len(known) > 10 else "")
    return invalid(f"Invalid {what} name: {name!r}; the model has {names or 'none'}")


class Program:
    def __init__(self, source: Source, options: Options, overrides: Collection[str] = ()) -> None:
        data, path = (source, b"") if isinstance(source, bytes) else (None, os.fsencode(source))
        names = tuple(name.encode(errors="surrogateescape") for name in overrides)
        self.graph, items = _native.graph_load(data, path, names)
        ports = [Port(*item) for item in items]
        self.inputs = [port for port in ports if port.kind == _INPUT]
        self.outputs = [port for port in ports if port.kind == _OUTPUT]
        self.optional = {port.name: port for port in ports if port.kind == _OPTIONAL_INPUT}
        self.input_index = {port.name: index for index, port in enumerate(self.inputs)}
        self.output_index = {port.name: index for index, port in enumerate(self.outputs)}
        self.all_outputs = range(len(self.outputs))
        self.options = options
        self.donated = array("L", map(self.find_input, options.donated))
        self._loaded = self._load()

    def _load(self) -> Loaded:
        device, _, _, flags, setups, streams, limit = self.options
        model = _native.model_create(
            device._handle, self.graph, flags, setups, streams, limit, self.donated
        )
        return Loaded(_device.forks, model, [])

    def loaded(self) -> Loaded:
        if self._loaded.forks != _device.forks:
            # The fork may have caught a thread in the middle of it, and its pages are shared.
            _inherited.append(self._loaded)
            self._loaded = self._load()
        return self._loaded

    def forget_setups(self) -> None:
        """Has the next runs set up again, so that a new listener hears of it."""
        self._loaded = self._loaded._replace(idle=[])

    def take_runner(self) -> tuple[_native.Handle, list[_native.Handle]]:
        """A runner for the caller alone, and the list to return it to."""
        _, model, idle = self.loaded()
        try:
            return idle.pop(), idle
        except IndexError:
            pass
        return self.make_runner(model), idle

    def make_runner(self, model: _native.Handle) -> _native.Handle:
        device, priority = self.options.device._handle, self.options.priority
        return _native.runner_create(device, model, priority, self.donated)

    def find_input(self, name: str) -> int:
        if name not in self.input_index:
            raise _unknown("input", name, self.input_index)
        return self.input_index[name]

    def find_output(self, name: str) -> int:
        if name not in self.output_index:
            raise _unknown("output", name, self.output_index)
        return self.output_index[name]

    def find_outputs(self, names: Sequence[str] | None) -> Sequence[int]:
        if isinstance(names, str | Mapping):
            raise TypeError(
                f"output_names is a list of names or None, not a {type(names).__name__}"
            )
        return [self.find_output(name) for name in names] if names else self.all_outputs

    def order(self, feed: Feed, names: Collection[str]) -> list[Any]:
        """The values of `feed`, which must have exactly `names`."""
        if len(feed) == len(names):
            try:
                return [feed[name] for name in names]
            except KeyError:
                pass
        if missing := [name for name in names if name not in feed]:
            message = f"Required inputs ({missing}) are missing from input feed ({list(feed)})."
            raise invalid(message)
        raise _unknown("input", next(name for name in feed if name not in names), names)

    def to_array(self, index: int, value: object) -> Array:
        """Python's own numbers and lists have no element type, and so take the input's."""
        port = self.inputs[index]
        what = f'input "{port.name}"'
        if value is None:
            raise invalid(f"{what} is None")
        if hasattr(value, "__dlpack__") and not hasattr(value, "__array__"):
            value = np.from_dlpack(value)
        try:
            found = np.asarray(value)
            if port.code and type(value) in (list, tuple, bool, int, float):
                found = _adopt_type(value, found, port.code)
        except (ValueError, OverflowError) as error:
            raise invalid(f"{what}: {error}") from None
        return dense(found, what)

    def convert(self, index: int, value: object) -> Array | _native.Handle:
        """For an input that is not already a dense array."""
        if isinstance(value, Tensor):
            return self.handle_of(value, f'input "{self.inputs[index].name}"')
        return self.to_array(index, value)

    def handle_of(self, tensor: Tensor, what: str) -> _native.Handle:
        if tensor.device is not self.options.device:
            raise invalid(f"{what} is on another Device; make it on the session's own")
        return tensor._handle


def _adopt_type(value: object, found: Array, code: int) -> Array:
    dtype = DTYPES[code]
    if found.dtype.kind not in "biuf":
        raise ValueError("it holds something other than numbers")
    with np.errstate(invalid="ignore"):
        result = np.asarray(value, dtype)
    if dtype.kind in "biu" and not np.array_equal(result, found):
        raise ValueError(f"it holds a number that {dtype} cannot")
    return result
