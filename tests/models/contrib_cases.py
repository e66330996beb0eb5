# SPDX-License-Identifier: MIT
"""Seeded single nodes of ONNX Runtime's own operators, with random attributes and shapes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from harness import Array, Feed
from tiny import make_model, value

INT4, UINT4 = map(helper.tensor_dtype_to_np_dtype, (TensorProto.INT4, TensorProto.UINT4))
LOWEST = float(np.finfo(np.float32).min)
OPSETS = (("", 21), ("com.microsoft", 1))


@dataclass
class Constant:
    array: Array


@dataclass
class Fixed:
    """An input with no open axis."""

    array: Array


Operand = Array | Constant | Fixed | None


@dataclass
class Case:
    """A model under construction. Its floats have one type, and its inputs' axes may be open."""

    rng: np.random.Generator
    dtype: Any = np.float32
    nodes: list[onnx.NodeProto] = field(default_factory=list)
    constants: list[TensorProto] = field(default_factory=list)
    feed: dict[str, Array] = field(default_factory=dict)
    fixed: set[str] = field(default_factory=set)
    # Multiplies the tolerance.
    slack: float = 1
    # Where the first output has no meaning.
    padding: Array | None = None

    def flip(self, chance: float = 0.5) -> bool:
        return bool(self.rng.random() < chance)

    def pick(self, *choices: Any) -> Any:
        return choices[self.rng.integers(len(choices))]

    def count(self, low: int, high: int) -> int:
        return int(self.rng.integers(low, high + 1))

    def floats(self, *shape: int, scale: float = 1) -> Array:
        return np.asarray(self.rng.standard_normal(shape) * scale).astype(self.dtype)

    def weights(self, *shape: int, scale: float = 1) -> Operand:
        array = self.floats(*shape, scale=scale)
        return Constant(array) if self.flip(0.8) else Fixed(array)

    def maybe(self, operand: Any, chance: float = 0.5) -> Any:
        return operand if self.flip(chance) else None

    def name(self, operand: Operand | str) -> str:
        name = f"x{len(self.feed) + len(self.constants)}"
        if isinstance(operand, Constant):
            self.constants.append(numpy_helper.from_array(operand.array, name))
        elif isinstance(operand, Fixed):
            self.feed[name] = operand.array
            self.fixed.add(name)
        elif operand is None or isinstance(operand, str):
            return operand or ""
        else:
            self.feed[name] = np.asarray(operand)
        return name

    def add(
        self,
        op: str,
        inputs: Sequence[Operand | str],
        outputs: Sequence[bool] = (True,),
        domain: str = "com.microsoft",
        **attributes: Any,
    ) -> str:
        """Adds a node with the optional outputs that are true, and names its first."""
        names = [f"y{len(self.nodes)}_{i}" if wanted else "" for i, wanted in enumerate(outputs)]
        while not names[-1]:
            names.pop()
        operands = list(map(self.name, inputs))
        self.nodes.append(helper.make_node(op, operands, names, domain=domain, **attributes))
        return names[0]

    def model(self) -> tuple[onnx.ModelProto, Feed]:
        inputs = [
            value(
                name,
                [None if self.flip() and name not in self.fixed else n for n in x.shape],
                helper.np_dtype_to_tensor_dtype(x.dtype),
            )
            for name, x in self.feed.items()
        ]
        outputs = list(filter(None, self.nodes[-1].output))
        model = make_model(self.nodes, inputs, outputs, self.constants, OPSETS)
        if self.nodes[-1].op_type == "MultiHeadAttention":
            # ONNX Runtime cannot infer the type of the scores.
            model.graph.output[-1].type.tensor_type.elem_type = inputs[0].type.tensor_type.elem_type
        return model, self.feed


CASES: dict[str, Callable[[Case], None]] = {}


def case(*ops: str) -> Callable[[Callable[[Case, str], None]], None]:
    def register(function: Callable[[Case, str], None]) -> None:
        for op in ops:
            CASES[op] = lambda c, op=op: function(c, op)  # type: ignore[misc]

    return register


def some_shape(c: Case, lowest: int = 1, highest: int = 4) -> list[int]:
    return [*(c.count(1, 4) for _ in range(c.count(lowest, highest) - 1)), c.count(2, 70)]


@case("Gelu", "BiasGelu", "FastGelu", "QuickGelu")
def gelu(c: Case, op: str) -> None:
    shape = some_shape(c)
    inputs: list[Operand] = [c.floats(*shape, scale=3)]
    if op == "BiasGelu" or (op == "FastGelu" and c.flip()):
        inputs.append(c.weights(shape[-1]))
    c.add(op, inputs, alpha=c.maybe(c.pick(1.0, -0.5, 2.5)) if op == "QuickGelu" else None)


@case("FusedMatMul")
def fused_matmul(c: Case, op: str) -> None:
    m, k, n = (c.count(1, 20) for _ in range(3))
    batch, inputs = [c.count(1, 3) for _ in range(c.count(0, 2))], []
    attributes: dict[str, Any] = {}
    moves = bool(batch) and c.flip()
    vectors = [side for side in "AB" if not moves and c.flip(0.1)]
    for side, plane in ("A", [m, k]), ("B", [k, n]):
        shape = [*(batch if moves else [c.pick(1, x) for x in batch[c.count(0, 1) :]]), *plane]
        attributes[f"trans{side}"] = transposed = c.flip()
        attributes[f"transBatch{side}"] = moved = moves and c.flip()
        x = c.floats(*shape)
        x = x.swapaxes(-1, -2) if transposed else x
        x = np.moveaxis(x, -2, 0) if moved else x
        # ONNX Runtime forgets to transpose A when B is a vector.
        vector = side in vectors and not (side == "B" and attributes["transA"])
        x = c.floats(k) if vector else np.ascontiguousarray(x)
        # A few sums of both signs can all cancel, which leaves no digits to compare.
        x = abs(x) if vectors or m * n < 4 else x
        inputs.append(Constant(x) if side == "B" and c.flip() else x)
    c.add(op, inputs, alpha=c.maybe(c.pick(0.125, -3.0)), **attributes)


@case("SimplifiedLayerNormalization", "LayerNormalization")
def simplified_norm(c: Case, op: str) -> None:
    shape = some_shape(c)
    shape[-1], axis = shape[-1] + 2, c.count(-len(shape), len(shape) - 1)
    inputs = [(c.floats(*shape) + 1) * c.pick(1, 0.003), c.weights(*shape[axis:])]
    outputs = [True, c.flip(), op == "LayerNormalization" and c.flip()]
    c.add(op, inputs, outputs, "", axis=axis, epsilon=c.maybe(c.pick(1e-6, 0.1)))


@case("SkipLayerNormalization", "SkipSimplifiedLayerNormalization")
def skip_norm(c: Case, op: str) -> None:
    shape, scale = some_shape(c, 2, 3), c.pick(1, 0.01)
    size = shape[-1] = shape[-1] + 2
    skip = shape if len(shape) == 2 else c.pick(shape, shape[1:], [1, *shape[1:]])
    inputs = [c.floats(*shape, scale=scale), c.floats(*skip, scale=scale), c.weights(size)]
    if op == "SkipLayerNormalization":
        inputs.append(c.maybe(c.weights(size)))
    inputs.append(c.maybe(c.weights(size, scale=scale)))
    c.add(op, inputs, [True, False, False, c.flip()], epsilon=c.maybe(c.pick(1e-5, 0.1)))


@case("EmbedLayerNormalization")
def embed_norm(c: Case, op: str) -> None:
    batch, length, size, segments = c.count(1, 3), c.count(1, 9), c.count(4, 40), c.flip()

    def ids(limit: int, rows: int = batch) -> Array:
        return c.rng.integers(limit, size=(rows, length), dtype=np.int32)

    inputs = [
        ids(11),
        ids(2) if segments else None,
        c.weights(11, size),
        c.weights(12, size),
        c.weights(2, size) if segments else None,
        c.weights(size),
        c.weights(size),
        c.maybe(ids(2)),
        c.maybe(ids(12, c.pick(1, batch))),
    ]
    c.add(op, inputs, [True, True, c.flip()], epsilon=c.maybe(0.1))


def angles(c: Case, positions: int, count: int) -> list[Operand]:
    turns = c.rng.uniform(-3, 3, (positions, count))
    return [Constant(function(turns).astype(c.dtype)) for function in (np.cos, np.sin)]


@case("RotaryEmbedding")
def rotary(c: Case, op: str) -> None:
    batch, length, heads, half = c.count(1, 3), c.count(1, 6), c.count(1, 4), c.count(1, 20)
    turned = c.maybe(c.count(1, half))
    shape = c.pick((batch, length, heads * 2 * half), (batch, heads, length, 2 * half))
    positions = c.pick(c.rng.integers(9, size=1), c.rng.integers(16, size=(batch, length)))
    c.add(
        op,
        [c.floats(*shape), positions, *angles(c, 16, turned or half)],
        interleaved=c.flip(),
        num_heads=heads if turned else c.maybe(heads),
        rotary_embedding_dim=turned and 2 * turned,
        scale=c.maybe(0.5, 0.1),
    )


def key_mask(c: Case, batch: int, queries: int, keys: int, starts: bool) -> Array | None:
    """Every form leaves the first key, since a row of nothing but penalties loses its digits."""
    ends = c.rng.integers(1, keys + 1, batch)
    flat, square = (
        c.rng.integers(2, size=(batch, keys)),
        c.rng.integers(2, size=(batch, queries, keys)),
    )
    flat[..., 0] = square[..., 0] = 1
    mask = c.pick(None, ends, flat, square, *[np.append(ends, c.rng.integers(ends))] * starts)
    return mask if mask is None else mask.astype(np.int32)


def attention_options(c: Case, heads: int, causal: bool) -> dict[str, Any]:
    return {
        "num_heads": heads,
        "unidirectional": causal,
        "scale": c.maybe(0.2),
        "mask_filter_value": c.maybe(c.pick(-3.0, -1e9, LOWEST, float("-inf"))),
    }


@case("Attention")
def projected_attention(c: Case, op: str) -> None:
    batch, length, heads, width = c.count(1, 3), c.count(1, 20), c.count(1, 3), c.count(1, 30)
    size, past, causal = c.count(1, 20), c.maybe(c.count(0, 20)), c.flip()
    sizes = [heads * size] * 2 + [heads * (c.pick(size, c.count(1, 20)) if past is None else size)]
    total = length + (past or 0)
    inputs = [
        c.floats(batch, length, width),
        c.weights(width, sum(sizes), scale=width**-0.5),
        c.weights(sum(sizes)),
        key_mask(c, batch, length, total, not causal),
        None if past is None else c.floats(2, batch, heads, past, size),
        c.floats(c.pick(1, batch), c.pick(1, heads), length, total)
        if past is None and c.flip()
        else None,
    ]
    given = sizes if sizes[0] != sizes[2] else c.maybe(sizes)
    options = attention_options(c, heads, causal)
    c.add(op, inputs, [True, past is not None], qkv_hidden_sizes=given, **options)


@case("MultiHeadAttention")
def multi_head(c: Case, op: str) -> None:
    batch, length, heads, size = c.count(1, 3), c.count(1, 20), c.count(1, 3), c.count(1, 20)
    by_head = c.flip(0.2)
    past = None if by_head else c.maybe(c.count(0, 20))
    keys = c.pick(length, c.count(1, 20)) if past is None else length
    sizes = [size, size, c.pick(size, c.count(1, 20)) if past is None and not by_head else size]
    total, causal = keys + (past or 0), c.flip()
    inputs = [
        c.floats(batch, length, heads * size),
        *(
            c.floats(batch, heads, keys, n) if by_head else c.floats(batch, keys, heads * n)
            for n in sizes[1:]
        ),
        c.maybe(c.weights(heads * sum(sizes))),
        key_mask(c, batch, length, total, starts=False),
        c.maybe(c.floats(c.pick(1, batch), c.pick(1, heads), length, total)),
        *(None if past is None else c.floats(batch, heads, past, size) for _ in range(2)),
    ]
    present = past is not None or (not by_head and sizes[2] == size and c.flip())
    scores = present and not causal and inputs[4] is None and c.flip(0.3)
    c.add(op, inputs, [True, present, present, scores], **attention_options(c, heads, causal))


@case("GroupQueryAttention")
def grouped_attention(c: Case, op: str) -> None:
    batch, groups, size, length = c.count(1, 3), c.count(1, 3), 16 * c.count(1, 3), c.count(1, 20)
    heads, past = groups * c.count(1, 3), c.pick(0, c.count(1, 40))
    # ONNX Runtime takes several new tokens after a past only for a lone row.
    length = 1 if past and (batch > 1 or c.flip()) else length
    total = past + length
    lengths = c.rng.permutation(np.append(total, c.rng.integers(1, total + 1, batch - 1)))
    c.padding = np.arange(length) >= lengths[:, None]
    room = c.pick(past, past, total + c.count(0, 5))
    parts = [c.floats(batch, length, n * size) for n in (heads, groups, groups)]
    rotates, cached = c.flip(), past or c.flip()
    inputs = [
        *c.pick(parts, [np.concatenate(parts, 2), None, None]),
        *(c.floats(batch, groups, room, size) if cached else None for _ in range(2)),
        (lengths - 1).astype(np.int32).reshape(c.pick((batch,), (batch, 1))),
        np.array(total, np.int32).reshape(c.pick((), (1,))),
        *(angles(c, 70, 8 * c.count(1, size // 16)) if rotates else [None, None]),
        c.maybe(c.rng.integers(50, size=(batch, length)), 0.3 * rotates),
        c.maybe(c.floats(c.pick(1, batch), c.pick(1, heads), length, total), 0.3),
        c.maybe(c.weights(heads), 0.2),
    ]
    c.add(
        op,
        inputs,
        [True] * 3,
        num_heads=heads,
        kv_num_heads=groups,
        do_rotary=rotates,
        rotary_interleaved=c.flip(),
        scale=c.maybe(0.3),
        softcap=c.maybe(c.pick(0.0, 2.0), 0.3),
        smooth_softmax=c.maybe(1, 0.1),
        local_window_size=c.maybe(c.pick(-1, c.count(1, 30))),
    )


def random_bytes(c: Case, *shape: int) -> Array:
    return c.rng.integers(256, size=shape, dtype=np.uint8)


def codes(c: Case, dtype: Any, *shape: int) -> Constant:
    bits = 4 if dtype in (INT4, UINT4) else 8
    low = -(1 << bits - 1) if dtype in (INT4, np.int8) else 0
    return Constant(np.asarray(c.rng.integers(low, low + (1 << bits), shape)).astype(dtype))


def scales(c: Case, *shape: int) -> Constant:
    return Constant(np.asarray(c.rng.uniform(-0.1, 0.1, shape)).astype(c.dtype))


@case("MatMulNBits")
def matmul_bits(c: Case, op: str) -> None:
    bits, block, n = c.pick(4, 8), c.pick(16, 32, 64, 128, 256), c.count(4, 70)
    k = c.pick(c.count(2, 300), block * c.count(1, 3))
    blocks, level = -(-k // block), c.maybe(c.count(0, 4))
    flat = c.flip(0.3)
    packed = random_bytes(c, n, -(-blocks * bits // 8))
    zeros = c.pick(None, packed, *[c.rng.uniform(0, 15, (n, blocks)).astype(c.dtype)] * (bits == 4))
    inputs: list[Operand] = [
        c.floats(*(c.count(1, 6) for _ in range(c.count(0, 3))), k),
        Constant(random_bytes(c, n, blocks, block * bits // 8)),
        scales(c, n * blocks) if flat else scales(c, n, blocks),
        None if zeros is None else Constant(zeros.ravel() if flat else zeros),
        None,
        c.maybe(Constant(c.floats(n))),
    ]
    # At level 4 either runtime may round the input to 1/254 of the largest in its block.
    c.slack = 1 if level != 4 else 2000 if c.dtype == np.float32 else 10
    c.add(op, inputs, K=k, N=n, bits=bits, block_size=block, accuracy_level=level)


def some_indices(c: Case, length: int) -> Array:
    shape = [c.count(1, 4) for _ in range(c.count(0, 2))]
    return np.asarray(c.rng.integers(-length, length, shape), c.pick(np.int32, np.int64))


@case("GatherBlockQuantized")
def gather_blocks(c: Case, op: str) -> None:
    dtype, block = c.pick(INT4, UINT4, np.uint8), c.pick(16, 32, 128)
    shape = [c.count(1, 40) for _ in range(c.count(2, 3))]
    gathered, quantised, bits = c.count(0, len(shape) - 1), c.count(0, len(shape) - 1), 4
    if dtype == np.uint8:
        gathered, quantised, bits = 0, len(shape) - 1, c.pick(4, 8)
    # Elements to a byte of the data.
    each = 8 // bits if dtype == np.uint8 else 1
    blocks = [-(-n * each // block) if i == quantised else n for i, n in enumerate(shape)]
    inputs = [
        codes(c, dtype, *shape),
        some_indices(c, shape[gathered]),
        scales(c, *blocks),
        # ONNX Runtime misreads rows of zero points that end in the middle of a byte.
        None if blocks[-1] % each else c.maybe(codes(c, dtype, *blocks[:-1], blocks[-1] // each)),
    ]
    quantised -= c.pick(0, len(shape))
    c.add(op, inputs, bits=bits, block_size=block, gather_axis=gathered, quantize_axis=quantised)


def dequantised(c: Case, *shape: int) -> str:
    dtype, axis = c.pick(INT4, UINT4, np.int8, np.uint8), c.count(0, len(shape) - 1)
    block = c.pick(0, 0, 3, 16, 32, 48, 128)
    each = [-(-n // block) if block and i == axis else n for i, n in enumerate(shape)]
    each = each if block else c.pick([], [shape[axis]])
    block = 0 if each == [1] else block
    inputs = [codes(c, dtype, *shape), scales(c, *each), c.maybe(codes(c, dtype, *each))]
    return c.add("DequantizeLinear", inputs, domain="", axis=axis, block_size=block)


@case("DequantizeLinear")
def dequantise(c: Case, op: str) -> None:
    dequantised(c, *some_shape(c))


@case("QuantizeLinear")
def quantise(c: Case, op: str) -> None:
    shape, block = some_shape(c, 2), c.pick(5, 16)
    each = [*shape[:-1], -(-shape[-1] // block)]
    # Powers of two divide exactly in any type.
    scale = Constant((2.0 ** c.rng.integers(-3, 1, each)).astype(c.dtype))
    factors = [c.name(scale), c.name(codes(c, c.pick(INT4, UINT4), *each))]
    x = c.add(op, [c.floats(*shape), *factors], domain="", axis=-1, block_size=block)
    c.add("DequantizeLinear", [x, *factors], domain="", axis=-1, block_size=block)


@case("MatMul", "Gemm")
def dequantised_product(c: Case, op: str) -> None:
    k, n, transposed = c.count(2, 200), c.count(4, 50), c.flip()
    b = dequantised(c, n, k) if transposed else dequantised(c, k, n)
    if op == "Gemm":
        a = c.floats(c.count(1, 9), k)
        c.add(op, [a, b, c.maybe(c.weights(n))], domain="", transB=transposed)
    else:
        b = c.add("Transpose", [b], domain="") if transposed else b
        c.add(op, [c.floats(*some_shape(c)[:-1], k), b], domain="")


@case("Gather")
def dequantised_gather(c: Case, op: str) -> None:
    shape = [c.count(1, 40) for _ in range(c.count(1, 3))]
    axis = c.count(0, len(shape) - 1)
    if c.flip(0.3):
        data = c.add("Transpose", [dequantised(c, *shape[::-1])], domain="")
    else:
        data = dequantised(c, *shape)
    c.add(op, [data, some_indices(c, shape[axis])], domain="", axis=axis)


@case("Cast")
def rearranged(c: Case, op: str) -> None:
    shape = some_shape(c)
    order = c.rng.permutation(len(shape)).tolist()
    x = c.add("Transpose", [codes(c, c.pick(INT4, UINT4), *shape)], domain="", perm=order)
    c.add(op, [x], domain="", to=c.pick(TensorProto.INT8, TensorProto.FLOAT))
