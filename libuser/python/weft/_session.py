# SPDX-License-Identifier: MIT
"""A model that is ready to run, with the methods of ONNX Runtime's InferenceSession."""

import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, Literal, NamedTuple, Self, overload

from . import _device, _native
from ._cache import Cache
from ._device import Device
from ._dtypes import Array
from ._errors import invalid, unsigned
from ._events import Event, EventKind, Listener
from ._future import Future, Worker
from ._program import ARRAY, NOTHING, TENSOR, Feed, NodeArg, Options, Program, Source
from ._tensor import Tensor

_NO_FUSION, _ALLOW_NARROWING, _NO_WINOGRAD = 1 << 0, 1 << 3, 1 << 4


class Stats(NamedTuple):
    """The members of struct weft_model_stats."""

    nr_compiles: int
    nr_constants: int
    constant_bytes: int
    setup_hits: int
    setup_misses: int
    nr_setups: int


class Setup(NamedTuple):
    output_shapes: list[tuple[int, ...] | None]  # None where only a run can tell
    workspace_bytes: int
    lower_bound_bytes: int
    unshared_bytes: int
    nr_kernels: int


class Session:
    """An ONNX model, from a path or from its bytes, on a device.

    Any number of threads may run it at once, and so may the child of a fork. `device`, `engine` and
    `threads` are as for Device. A run may overwrite a Tensor that is given for an input named in
    `donated`. The other options are those of struct weft_model_options.
    """

    def __init__(
        self,
        model: Source,
        *,
        device: Device | str | None = None,
        engine: str | None = None,
        threads: int = 0,
        priority: Literal["low", "normal", "high"] = "normal",
        donated: Collection[str] = (),
        fusion: bool = True,
        winograd: bool = True,
        allow_narrowing: bool = False,
        max_setups: int = 0,
        max_streams: int = 0,
        workspace_limit: int = 0,
    ) -> None:
        if isinstance(donated, str):
            raise TypeError("donated is a list of names, not a str")
        if not isinstance(device, Device):
            device = Device(device, engine=engine, threads=threads)
        elif engine or threads:
            raise invalid("a Device has its own engine and threads")
        options = Options(
            device,
            tuple(donated),
            _device.priority_code(priority),
            (0 if fusion else _NO_FUSION)
            | (0 if winograd else _NO_WINOGRAD)
            | (_ALLOW_NARROWING if allow_narrowing else 0),
            unsigned("max_setups", max_setups, 32),
            unsigned("max_streams", max_streams, 32),
            unsigned("workspace_limit", workspace_limit),
        )
        self.device: Device = device
        self._main: Program | None = Program(model, options)
        # Initialisers are folded and packed, so each set that a feed overrides has its own import.
        self._overridden: dict[frozenset[str], Program] = {}
        self._source: Source = b""
        if self._main.optional:
            self._source = model if isinstance(model, bytes) else os.path.abspath(model)
        self._listeners: list[Listener] = []
        self._workers: dict[int, Worker] = {}

    def get_inputs(self) -> list[NodeArg]:
        """The inputs that every run needs."""
        return [port.describe() for port in self._program().inputs]

    def get_outputs(self) -> list[NodeArg]:
        return [port.describe() for port in self._program().outputs]

    def get_overridable_initializers(self) -> list[NodeArg]:
        """The inputs that have a default."""
        return [port.describe() for port in self._program().optional.values()]

    def run(self, output_names: Sequence[str] | None, input_feed: Feed) -> list[Array]:
        """Returns the outputs so named, or with None all of them, as new arrays.

        An input is an array of the model's element type, a Tensor, an object with DLPack, or a
        list. Other threads run meanwhile, and Ctrl-C cancels the job.
        """
        program, values = self._gather(input_feed)
        return self._run(program, values, program.find_outputs(output_names), ARRAY)

    def run_on_device(
        self,
        output_names: Sequence[str] | None,
        input_feed: Feed,
        *,
        out: Mapping[str, Tensor] | None = None,
    ) -> list[Tensor]:
        """As run(), but leaves the outputs on the device: in new tensors, or in those of `out`."""
        program, values = self._gather(input_feed)
        return self._run(program, values, program.find_outputs(output_names), TENSOR, out)

    @overload
    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Feed,
        *,
        on_device: Literal[False] = False,
    ) -> Future[list[Array]]: ...

    @overload
    def run_async(
        self, output_names: Sequence[str] | None, input_feed: Feed, *, on_device: Literal[True]
    ) -> Future[list[Tensor]]: ...

    def run_async(
        self, output_names: Sequence[str] | None, input_feed: Feed, *, on_device: bool = False
    ) -> Future[Any]:
        """Starts a run, after those that this method has started before, and does not wait.

        Arrays are copied at once, so the caller may reuse them. Tensors are not.
        """
        program, values = self._gather(input_feed)
        wanted = program.find_outputs(output_names)
        for index, value in enumerate(values):
            if not isinstance(value, Tensor):
                values[index] = program.to_array(index, value).copy()
        future: Future[Any] = Future()
        wish = TENSOR if on_device else ARRAY
        work = partial(self._run, program, values, wanted, wish, future=future)
        if _device.forks not in self._workers:
            self._workers.setdefault(_device.forks, Worker())
        self._workers[_device.forks].submit(future, work)
        return future

    def cache(
        self, batch: int = 1, capacity: int = 0, entries: Iterable[tuple[str, str, int]] = ()
    ) -> Cache:
        """A new cache, for `batch` sequences, with room for `capacity` positions to start with.

        An entry is an input, the output that replaces it, and the axis that grows. With none, the
        inputs named past* are paired with the outputs named present*.
        """
        return Cache(self._program(), batch, capacity, entries)

    def setup(self, shapes: Mapping[str, Iterable[int]] | None = None) -> Setup:
        """Compiles and plans for these shapes of the inputs, which a first run would otherwise do.

        An input whose shape is fixed may be left out.
        """
        program = self._program()
        fixed = {p.name: p.dims for p in program.inputs if p.dims is not None and -1 not in p.dims}
        chosen = program.order({**fixed, **(shapes or {})}, program.input_index)
        types = [(p.code, tuple(dims)) for p, dims in zip(program.inputs, chosen, strict=True)]
        runner, idle = program.take_runner()
        try:
            return Setup(*_native.runner_setup(runner, types))
        finally:
            idle.append(runner)

    def stats(self) -> Stats:
        return Stats(*_native.model_stats(self._program().loaded().model))

    def listen(
        self, callback: Callable[[Event], object], kinds: Iterable[EventKind] = EventKind
    ) -> Listener:
        """Calls `callback`, on any thread, for each event. A run returns after its last."""
        listener = Listener(callback, kinds)
        for program in (self._program(), *self._overridden.values()):
            listener._attach(program.graph)
            program.forget_setups()
        self._listeners = [each for each in self._listeners if not each.closed] + [listener]
        return listener

    def close(self) -> None:
        """Frees the model, once the runs that have begun are over. Arrays and tensors stay good."""
        for listener in self._listeners:
            listener.close()
        self._main, self._source = None, b""
        self._overridden, self._workers, self._listeners = {}, {}, []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _program(self) -> Program:
        program = self._main
        if program is None:
            raise invalid("the session is closed")
        return program

    def _gather(self, feed: Feed) -> tuple[Program, list[Any]]:
        program = self._program()
        if program.optional and (names := frozenset(program.optional.keys() & feed)):
            if names not in self._overridden:
                other = Program(self._source, program.options, names)
                for listener in self._listeners:
                    if not listener.closed:
                        listener._attach(other.graph)
                self._overridden.setdefault(names, other)
            program = self._overridden[names]
        return program, program.order(feed, program.input_index)

    def _run(
        self,
        program: Program,
        values: list[Any],
        wanted: Sequence[int],
        wish: int,
        out: Mapping[str, Tensor] | None = None,
        future: Future[Any] | None = None,
    ) -> list[Any]:
        wishes: list[int | _native.Handle] = [NOTHING] * len(program.outputs)
        for index in wanted:
            wishes[index] = wish
        if out:
            for name, tensor in out.items():
                if not isinstance(tensor, Tensor):
                    raise TypeError(f'out["{name}"] is a {type(tensor).__name__}, not a Tensor')
                wishes[program.find_output(name)] = program.handle_of(tensor, f'output "{name}"')

        runner, idle = program.take_runner()
        try:
            if future:
                with future._using(runner):
                    outputs = _native.runner_run(runner, values, wishes, program.convert)
            else:
                outputs = _native.runner_run(runner, values, wishes, program.convert)
        finally:
            idle.append(runner)
            for listener in self._listeners:
                listener._flush()
        if wish == TENSOR:
            return [Tensor._adopt(outputs[index], self.device) for index in wanted]
        return outputs if wanted is program.all_outputs else [outputs[index] for index in wanted]
