"""What a TFLite file holds besides operators, and files that are wrong."""

import io
import json
import struct
import zipfile

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from tflite_cases import SAME, VALID, given, normal, real, rng, seed, strides, weights
from tflite_layer_cases import sparse
from tflite_oracle import assert_same, run_litert
from tflite_state_cases import loop
from tflite_writer import Graph, Model, Tensor, feed, op


@pytest.fixture(autouse=True)
def _seeded(request):
    seed(request.node.name)


def convolution(**fields):
    x = feed(normal(1, 5, 4, 2), **fields)
    return Model(op("CONV_2D", x, weights(3, 3, 3, 2), weights(3), padding=SAME, **strides(2, 2)))


def test_free_sizes_follow_the_input(model_file, run_model, run_linnet):
    model = convolution(signature=(-1, -1, 4, 2))
    inputs = [normal(2, 8, 4, 2)]
    assert_same(run_model(model_file(model), inputs), run_litert(model, inputs))
    assert run_linnet("bench", model_file(model), "--shape", "t0_0=1x5x6x2").returncode == 1


def test_signatures(model_file, run_model):
    main = Graph([op("ADD", real(3), real(3))])
    a, b = real(2), real(2)
    model = Model(main, {"sum": main, "other": Graph([op("SUB", a, b), op("MUL", a, b)])})
    outputs = run_model(model_file(model), {"in0": a.data, "in1": b.data}, "--signature", "other")
    assert_same(outputs, [a.data * b.data, a.data - b.data])


@pytest.mark.parametrize("offset", [4096, 2**31 + 4096, 4097])
def test_weights_after_the_tables(offset, model_file, run_model):
    model = convolution()
    expected = run_litert(model)
    data = model.tables.buffers[1].data.tobytes()
    model.tables.buffers[1] = schema.BufferT(offset=offset, size=len(data))
    path = model_file(model)
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(data)
    try:
        assert_same(run_model(path, model.inputs), expected)
    finally:
        path.unlink()


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
@pytest.mark.parametrize("own_offsets", [False, True])
def test_labels_in_the_appended_archive(method, own_offsets, model_file, run_linnet, tmp_path):
    model = Model(op("SOFTMAX", feed(np.float32([[0, 9, 0]])), beta=1.0)).bytes()
    stream = io.BytesIO(b"" if own_offsets else model)
    with zipfile.ZipFile(stream, "a", method) as archive:
        archive.writestr("vocab.txt", "a\nb\nc\n")
        archive.writestr("Labels_en.txt", "robin\ngoldfinch\nwren\n")
    content = (model if own_offsets else b"") + stream.getvalue()
    np.save(tmp_path / "x.npy", np.float32([[0, 9, 0]]))
    assert "goldfinch" in run_linnet("run", model_file(content), "--input", tmp_path / "x.npy").stdout
    damaged = run_linnet("run", model_file(content[:-30]), "--input", tmp_path / "x.npy")
    assert (damaged.returncode, "goldfinch" in damaged.stdout) == (0, False)


def test_metadata_is_kept(model_file, run_linnet):
    model = convolution()
    model.tables.metadata = [schema.MetadataT("maker", len(model.tables.buffers))]
    model.tables.buffers.append(schema.BufferT(list(b"a test")))
    assert "maker" in str(json.loads(run_linnet("inspect", model_file(model), "--json").stdout)["metadata"])


@pytest.mark.parametrize(("padding", "code", "size"), [(SAME, 1, (8, 18)), (VALID, 2, (9, 19))])
def test_transposed_convolution_with_bias(padding, code, size, model_file, run_model):
    x, kernel, bias = real(1, 4, 6, 2), weights(5, 3, 4, 2), weights(5)
    builtin = op("TRANSPOSE_CONV", [1, *size, 5], kernel, x, bias, out="float32", padding=padding, **strides(2, 3))
    custom = op("Convolution2DTransposeBias", x, kernel, bias, custom=struct.pack("<3i", code, 3, 2))
    assert_same(run_model(model_file(Model(custom)), [x.data]), run_litert(Model(builtin)))


def test_random_draws_have_the_right_distribution(model_file, run_model):
    count, seeds = 20000, {"seed": 1, "seed2": 2}
    chances = np.float32([[0.1, 0.6, 0.3]])
    draws = [op(kind, [count], out="float32", **seeds) for kind in ["RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL"]]
    model = Model([*draws, op("MULTINOMIAL", feed(np.log(chances) + 3), count, out="int64", **seeds)])
    uniform, gaussian, classes = run_model(model_file(model), model.inputs)
    np.testing.assert_allclose(np.quantile(uniform, [0, 0.3, 1]), [0, 0.3, 1], atol=0.02)
    np.testing.assert_allclose(np.quantile(gaussian, [0.1587, 0.5, 0.8413]), [-1, 0, 1], atol=0.05)
    np.testing.assert_allclose(np.bincount(classes[0]) / count, chances[0], atol=0.02)


def test_a_custom_node_converts_but_does_not_run(model_file, run_linnet, tmp_path):
    path = model_file(Model(op("Mystery", real(3), custom=b"\0\1")))
    assert run_linnet("convert", path, "-o", tmp_path / "model.lnn").returncode == 0
    done = run_linnet("bench", tmp_path / "model.lnn")
    assert (done.returncode, "Mystery" in done.stderr) == (1, True)


def test_every_untranslatable_node_is_listed(model_file, run_linnet):
    first = op("LSH_PROJECTION", real(2, 2), given([1]), out=Tensor(name="hashed"))
    second = op("SKIP_GRAM", op("ABS", first), out=Tensor(name="grams"))
    third = op("CAST", second, out=Tensor("string", name="text"))
    done = run_linnet("bench", model_file(Model(third)))
    assert done.returncode == 1
    assert "3 nodes cannot be translated" in done.stderr
    for part in ['"hashed" (LSH_PROJECTION)', '"grams" (SKIP_GRAM)', '"text" (CAST)']:
        assert part in done.stderr


def looping():
    return Model(loop(given(2), lambda x: [op("COS", x)], real(3)))


def compressed():
    return Model(op("ADD", op("DENSIFY", sparse(normal(3, 8), 2, "Int32Vector")), real(8)))


OPERATOR, TENSORS = "subgraphs.0.operators.0", "subgraphs.0.tensors"


@pytest.mark.parametrize(
    ("build", "field", "value", "message"),
    [
        (convolution, "version", 2, "format version 2"),
        (convolution, "subgraphs", [], "subgraph 0 does not exist"),
        (convolution, "subgraphs.0.inputs", [9], "tensor 9 does not exist"),
        (convolution, "subgraphs.0.outputs", [-1], "tensor -1 does not exist"),
        (convolution, "operatorCodes.0.builtinCode", 900, "builtin 900"),
        (convolution, "buffers.1.data", [0] * 8, "buffer holds 8"),
        (convolution, "buffers.1.offset", 2**63, "past the end"),
        (convolution, "signatureDefs", [schema.SignatureDefT([], [], "entry", 4)], "subgraph 4 does not exist"),
        (convolution, f"{OPERATOR}.opcodeIndex", 7, "operator code 7"),
        (convolution, f"{OPERATOR}.inputs", [0], "input 1 is missing"),
        (convolution, f"{OPERATOR}.inputs", [3, 1, 2], "read before anything writes it"),
        (convolution, f"{OPERATOR}.outputs", [], "output 0 is missing"),
        (convolution, f"{OPERATOR}.builtinOptions.strideW", 0, "stride"),
        (convolution, f"{OPERATOR}.builtinOptions.fusedActivationFunction", 77, "activation 77"),
        (convolution, f"{TENSORS}.0.shape", [1, 5, 4, 7], "channels"),
        (convolution, f"{TENSORS}.0.shape", [1] * 9, "9 axes"),
        (convolution, f"{TENSORS}.1.shape", [2**31 - 1] * 4, "not a possible shape"),
        (convolution, f"{TENSORS}.1.buffer", 50, "buffer 50"),
        (convolution, f"{TENSORS}.1.type", 99, "not supported"),
        (looping, f"{OPERATOR}.builtinOptions.bodySubgraphIndex", 0, "must each have"),
        (looping, f"{OPERATOR}.builtinOptions.condSubgraphIndex", -3, "subgraph -3 does not exist"),
        (compressed, f"{TENSORS}.1.sparsity.traversalOrder", [0, 0, 2], "sparse layout"),
        (compressed, f"{TENSORS}.1.sparsity.dimMetadata.1.arrayIndices.values", [4] * 12, "sparse layout"),
        (compressed, f"{TENSORS}.1.sparsity.dimMetadata.1.arraySegments.values", [0, 1], "sparse layout"),
    ],
)
def test_inconsistent_file(build, field, value, message, model_file, run_linnet):
    model = build()
    *parents, last = field.split(".")
    table = model.tables
    for name in parents:
        table = table[int(name)] if name.isdigit() else getattr(table, name)
    setattr(table, last, value)
    done = run_linnet("bench", model_file(model))
    assert done.returncode == 1
    assert message in done.stderr


def test_a_subgraph_that_calls_itself(model_file, run_linnet):
    x = real(3)
    first = op("STABLEHLO_COMPOSITE", x, decompositionSubgraphIndex=0)
    done = run_linnet("bench", model_file(Model(op("STABLEHLO_COMPOSITE", first, decompositionSubgraphIndex=0))))
    assert (done.returncode, "endlessly" in done.stderr) == (1, True)


def test_cut_and_damaged_copies(model_file, run_linnet):
    content = convolution().bytes()
    for length in range(0, len(content) - 8, 41):
        done = run_linnet("inspect", model_file(content[:length]), "--plan")
        assert (done.returncode, "model.tflite" in done.stderr) == (1, True), length
    for position in rng.choice(len(content), 60, replace=False):
        damaged = bytearray(content)
        damaged[position] ^= 1 << int(rng.integers(8))
        assert run_linnet("inspect", model_file(bytes(damaged)), "--plan").returncode in (0, 1), position
