# SPDX-License-Identifier: MIT
"""Whole language models agree with ONNX Runtime, after its own tools have rewritten them too."""

import itertools
import os
import runpy
import shutil
import sys
from collections import Counter
from subprocess import check_output

import numpy as np
import onnx
import pytest
from huggingface_hub import hf_hub_download
from onnx import TensorProto, helper, numpy_helper
from onnxruntime.quantization import QuantFormat
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from onnxruntime.transformers.optimizer import optimize_model
from tokenizers import Tokenizer

import zoo
from binding import PACKAGE, Session
from contrib_cases import OPSETS, Case, Constant, angles, codes, scales
from harness import ROOT, assert_close, ort_session, relative_l2, run_ort
from tiny import make_model, save, value

EXAMPLE = ROOT / "libuser/examples/generate.py"
generate = runpy.run_path(str(EXAMPLE))["generate"]
TEXT = "Alan Turing theorized that computers would"
SMALL = zoo.Decoder(layers=2, heads=2, vocabulary=50)


def small_decoder():
    """A Llama at 4 bits, in the form that ONNX Runtime GenAI's model builder writes."""
    c, width = Case(np.random.default_rng(0)), 256
    turns = list(map(c.name, angles(c, 128, 32)))

    def plain(op, *inputs, **attributes):
        return c.add(op, inputs, domain="", **attributes)

    def linear(x, n):
        weights = [codes(c, np.uint8, n, width // 32, 16), Constant(c.floats(n, 8, scale=0.02))]
        return c.add("MatMulNBits", [x, *weights], K=width, N=n, block_size=32)

    def add_and_norm(total, x):
        inputs = [total, x, Constant(c.floats(width))]
        c.add("SkipSimplifiedLayerNormalization", inputs, [True, False, False, True])
        return c.nodes[-1].output[3], c.nodes[-1].output[0]

    one = c.name(Constant(np.int64([1])))
    last = plain("Sub", plain("ReduceSum", "attention_mask", one, keepdims=0), one)
    lengths = [
        plain("Cast", x, to=TensorProto.INT32)
        for x in (last, plain("Shape", "attention_mask", start=1))
    ]
    table = codes(c, np.uint8, SMALL.vocabulary, width // 2)
    inputs = [table, "input_ids", scales(c, SMALL.vocabulary, 8)]
    total = c.add("GatherBlockQuantized", inputs, block_size=32)
    x = plain("SimplifiedLayerNormalization", total, Constant(c.floats(width)))
    past, present = SMALL.cache("past_key_values"), SMALL.cache("present")
    for i in range(0, len(past), 2):
        inputs = [linear(x, 2 * width), None, None, *past[i : i + 2], *lengths, *turns]
        x = c.add("GroupQueryAttention", inputs, num_heads=4, kv_num_heads=2, do_rotary=1)
        c.nodes[-1].output.extend(present[i : i + 2])
        total, x = add_and_norm(total, linear(x, width))
        x = plain("Mul", c.add("QuickGelu", [linear(x, width)], alpha=1.0), linear(x, width))
        total, x = add_and_norm(total, linear(x, width))
    linear(x, SMALL.vocabulary)
    c.nodes[-1].output[0] = "logits"
    inputs = [value(n, [None, None], TensorProto.INT64) for n in ("input_ids", "attention_mask")]
    inputs += [value(name, [None, SMALL.heads, None, None]) for name in past]
    return make_model(c.nodes, inputs, ["logits", *present], c.constants, OPSETS)


def merged(model):
    """Both passes inside an If, around which the weights lie, as Optimum writes a decoder."""
    graph, branches = model.graph, {}
    for branch in "then", "else":
        nodes = []
        local = {name for node in graph.node for name in node.output if name}
        for port in graph.input:
            if branch == "else" and port.name.startswith("past"):
                local.add(port.name)
                inputs = [port.name, "nothing", "nothing", "past_axis"]
                nodes.append(helper.make_node("Slice", inputs, [f"else/{port.name}"]))
        for node in graph.node:
            nodes.append(onnx.NodeProto.FromString(node.SerializeToString()))
            for names in nodes[-1].input, nodes[-1].output:
                names[:] = [f"{branch}/{name}" if name in local else name for name in names]
        outputs = [value(f"{branch}/{port.name}", None) for port in graph.output]
        branches[f"{branch}_branch"] = helper.make_graph(nodes, branch, [], outputs)
    del graph.node[:], graph.value_info[:]
    outputs = [port.name for port in graph.output]
    graph.node.append(helper.make_node("If", ["use_cache_branch"], outputs, **branches))
    graph.input.append(value("use_cache_branch", [1], TensorProto.BOOL))
    for name, number in ("nothing", 0), ("past_axis", 2):
        graph.initializer.append(numpy_helper.from_array(np.int64([number]), name))
    return model


def ort_steps(model, sizes, prompt):
    """ONNX Runtime's logits at each step of greedy decoding."""
    session, tokens = ort_session(model), prompt
    past, present = sizes.cache("past_key_values"), sizes.cache("present")
    cache, length = [np.zeros((1, sizes.heads, 0, 64), np.float32)] * len(past), 0
    while True:
        feed = dict(zip(past, cache, strict=True)) | {
            "input_ids": np.array([tokens]),
            "attention_mask": np.ones((1, length + len(tokens)), np.int64),
            "position_ids": length + np.arange(len(tokens))[None],
            "use_cache_branch": np.array([length > 0]),
        }
        feed = {port.name: feed[port.name] for port in session.get_inputs()}
        logits, *cache = session.run(["logits", *present], feed)
        length, tokens = length + len(tokens), [logits[0, -1].argmax()]
        yield logits[0, -1]


def ort_tokens(model, sizes, prompt, count):
    return [int(x.argmax()) for x in itertools.islice(ort_steps(model, sizes, prompt), count)]


def check_tokens(model, sizes, prompt):
    """Returns the model's statistics after 64 greedy tokens."""
    with Session(model) as ours:
        tokens = list(itertools.islice(generate(ours.session, prompt), 64))
        assert tokens == ort_tokens(model, sizes, prompt, 64)
        assert len(set(tokens)) > 8
        return ours.stats()


def test_new_lengths_need_no_new_compilation(tmp_path):
    model = small_decoder()
    with Session(save(model, tmp_path), 1) as session:
        for batch, compiles in (1, 1), (3, 2):
            for length, past in (7, 0), (1, 7), (1, 8), (1, 70), (33, 0):
                feed = SMALL.fused_step(batch, length, past)
                assert_close(session.run(feed), run_ort(model, feed))
            assert session.stats().nr_compiles <= compiles


def test_a_small_decoder_gives_the_same_tokens_merged_or_not(tmp_path):
    alone, together = (
        check_tokens(save(model, tmp_path), SMALL, [1, 2, 3])
        for model in (small_decoder(), merged(small_decoder()))
    )
    assert together.constant_bytes < 1.05 * alone.constant_bytes


def check_minilm(model, path, operators):
    """Returns the bytes of its constants."""
    assert operators.items() <= Counter(node.op_type for node in model.graph.node).items()
    onnx.save(model, path)
    with Session(path) as session:
        for shape in (1, 16), (3, 37):
            feed = zoo.typed_tokens(*shape)
            assert_close(session.run(feed), run_ort(path, feed))
        assert session.stats().nr_compiles == 1
        return session.stats().constant_bytes


def test_minilm_after_the_transformer_optimiser(tmp_path, check_model):
    model = optimize_model(str(zoo.minilm()), "bert", 12, 384, opt_level=0).model
    fused = {"EmbedLayerNormalization": 1, "Attention": 6, "SkipLayerNormalization": 12}
    check_minilm(model, tmp_path / "model.onnx", fused | {"BiasGelu": 6})
    feed = zoo.typed_tokens(2, 9)
    assert_close(check_model(tmp_path / "model.onnx", feed), run_ort(zoo.minilm(), feed))


@pytest.mark.zoo
@pytest.mark.parametrize("symmetric", [True, False])
@pytest.mark.parametrize(
    ("form", "operators"),
    [
        (QuantFormat.QOperator, {"MatMulNBits": 36, "GatherBlockQuantized": 3}),
        (QuantFormat.QDQ, {"DequantizeLinear": 36}),
    ],
    ids=["operators", "qdq"],
)
def test_minilm_after_the_4_bit_quantiser(tmp_path, form, operators, symmetric):
    gathers = "GatherBlockQuantized" in operators
    quantiser = MatMulNBitsQuantizer(
        onnx.version_converter.convert_version(onnx.load(zoo.exported("minilm", "dynamo")), 21),
        block_size=32,
        is_symmetric=symmetric,
        quant_format=form,
        op_types_to_quantize=("MatMul", "Gather") if gathers else ("MatMul",),
    )
    quantiser.process()
    path = tmp_path / "model.onnx"
    assert check_minilm(quantiser.model.model, path, operators) < 1.2 * path.stat().st_size


def tokenizer_of(name):
    return Tokenizer.from_file(hf_hub_download(zoo.ZOO[name].repo, "tokenizer.json"))


@pytest.mark.zoo
@pytest.mark.parametrize(
    ("name", "exporter"),
    [*itertools.product(["gpt2", "smollm2"], zoo.EXPORTERS), ("smollm2", "fused")],
)
def test_float32_gives_the_same_tokens(name, exporter):
    sizes, prompt = getattr(zoo, name.upper()), tokenizer_of(name).encode(TEXT).ids
    assert check_tokens(zoo.exported(name, exporter), sizes, prompt).nr_compiles <= 2


@pytest.mark.zoo
def test_smollm2_merged(tmp_path):
    plain = zoo.exported("smollm2", "dynamo")
    data = shutil.copy(plain.with_name("model.onnx.data"), tmp_path)
    try:
        path = save(merged(onnx.load(plain, load_external_data=False)), tmp_path)
        stats = check_tokens(path, zoo.SMOLLM2, tokenizer_of("smollm2").encode(TEXT).ids)
        assert stats.constant_bytes < 1.25 * os.path.getsize(data)
    finally:
        os.unlink(data)


@pytest.mark.zoo
def test_smollm2_at_4_bits(tmp_path):
    """Accuracy level 4 lets each runtime round activations to 8 bits, which the layers amplify.

    So the yardstick is how far that takes ONNX Runtime from its own result without rounding.
    """
    rounding = zoo.exported("smollm2", "int4")
    model = onnx.load(rounding)
    for attribute in itertools.chain.from_iterable(node.attribute for node in model.graph.node):
        if attribute.name == "accuracy_level":
            attribute.i = 0
    exact, ids = save(model, tmp_path), tokenizer_of("smollm2").encode(TEXT).ids
    check_tokens(exact, zoo.SMOLLM2, ids)

    ids += ort_tokens(exact, zoo.SMOLLM2, ids, 64)
    feed = zoo.SMOLLM2.fused_step(1, len(ids), 0) | {"input_ids": np.array([ids])}
    wanted, theirs = run_ort(exact, feed)[0], run_ort(rounding, feed)[0]
    with Session(exact) as session:
        assert_close(session.run(feed)[:1], [wanted])
    with Session(rounding) as session:
        whole, cache = session.run(feed)[0], session.session.cache()
        steps = [
            cache.run(["logits"], {"input_ids": [[token]], "attention_mask": [[1] * (1 + n)]})[0]
            for n, token in enumerate(ids)
        ]
    for ours in whole, np.concatenate(steps, 1):
        assert relative_l2(ours, theirs) <= 0.05
        assert relative_l2(ours, wanted) <= 1.5 * relative_l2(theirs, wanted)


@pytest.mark.zoo
def test_the_example_streams_smollm2():
    model, tokenizer = zoo.exported("smollm2", "fused"), tokenizer_of("smollm2")
    question = "Name the capital of France in one word."
    prompt = tokenizer.encode(runpy.run_path(str(EXAMPLE))["CHAT"].format(question)).ids
    tokens = ort_tokens(model, zoo.SMOLLM2, prompt, 16)
    expected = tokenizer.decode(tokens[: tokens.index(tokenizer.token_to_id("<|im_end|>"))])
    env = os.environ | {"WEFT_DEVICE": "embedded", "PYTHONPATH": str(PACKAGE)}
    shown = check_output([sys.executable, EXAMPLE, model, question], env=env, text=True)
    assert shown == expected + "\n"
    assert "Paris" in shown
