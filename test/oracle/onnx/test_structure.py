"""How graphs are put together: subgraphs and what they capture, functions, and the ways to store a constant."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx_models import graph, info, ints, model, node, normal

X = normal(2, 3)


def function(name, inputs, outputs, nodes, **options):
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("local", 1)]
    return helper.make_function("local", name, inputs.split(), outputs.split(), nodes, opsets, **options)


def referring(caller_name, own_name, target):
    target.attribute.append(
        onnx.AttributeProto(name=own_name, ref_attr_name=caller_name, type=onnx.AttributeProto.FLOAT)
    )
    return target


@pytest.mark.parametrize("outer", [True, False])
@pytest.mark.parametrize("inner", [True, False])
def test_nested_branches_capture_different_values(check, outer, inner):
    innermost = {
        "then_branch": graph([node("Mul", "b weight", "c")], {}, "c"),
        "else_branch": graph([node("Sub", "local x", "d")], {}, "d"),
    }
    branches = {
        "then_branch": graph([node("Identity", "a", "e")], {}, "e"),
        "else_branch": graph([node("Abs", "x", "local"), node("If", "inner", "f", **innermost)], {}, "f"),
    }
    nodes = [node("Exp", "x", "a"), node("Sin", "x", "b"), node("If", "outer", **branches)]
    inputs = {"x": X, "outer": np.array(outer), "inner": np.array(inner)}
    check(model(nodes, inputs, "y", {"weight": normal(3)}), inputs)


def test_loop_captures_grows_its_state_and_stops_on_its_condition(check):
    body = graph(
        [
            node("Concat", "rows x", "more", axis=0),
            node("Less", "i last", "again"),
            node("ReduceSum", "more", "total", keepdims=0),
        ],
        {"i": np.int64(0), "go": np.True_},
        "again more total",
    )
    body.input.append(info("rows"))
    inputs = {"x": X, "last": np.array(3)}
    check(
        model(
            [node("Loop", "limit yes x", "y totals", body=body)],
            inputs,
            "y totals",
            {"limit": np.int64(10), "yes": np.True_},
        ),
        inputs,
    )


@pytest.mark.parametrize("step", [node("Neg", "x", "row"), node("Identity", "x", "row")], ids=["computed", "captured"])
def test_loop_that_never_runs_stacks_the_declared_shape(check, step):
    body = graph([node("Identity", "go", "again"), step], {"i": np.int64(0), "go": np.True_}, "again")
    body.output.append(info("row", shape=X.shape))
    inputs = {"limit": np.array(0), "x": X}
    check(model([node("Loop", "limit yes", body=body)], inputs, "y", {"yes": np.True_}), inputs)


def test_scan_along_other_axes_and_backwards(check):
    body = graph(
        [node("Add", "state a", "sum"), node("Mul", "sum b", "product"), node("Neg", "sum", "negative")],
        {"state": X, "a": X, "b": X},
        "sum product negative",
    )
    scan = node(
        "Scan",
        "x first second",
        "y p n",
        body=body,
        num_scan_inputs=2,
        scan_input_axes=[1, -1],
        scan_input_directions=[0, 1],
        scan_output_axes=[2, -2],
        scan_output_directions=[1, 0],
    )
    inputs = {"x": X, "first": normal(2, 4, 3), "second": normal(2, 3, 4)}
    check(model([scan], inputs, "y p n"), inputs)


@pytest.mark.parametrize(
    ("split", "axis", "keepdims"), [(None, 0, 0), (None, -1, 1), (np.int64(2), 1, 1), (ints(1, 0, 4), -2, 1)]
)
@pytest.mark.parametrize("position", [-2, 0, 1])
def test_sequences(check, split, axis, keepdims, position):
    inputs = {"x": normal(3, 5, 4), "other": normal(2, 7), "position": np.array(position)}
    nodes = [
        node("SplitToSequence", "x" if split is None else "x split", "pieces", axis=axis, keepdims=keepdims),
        node("SequenceAt", "pieces position", "piece"),
        node("SequenceInsert", "pieces other position", "longer"),
        node("SequenceAt", "longer position", "found"),
        node("SequenceLength", "longer", "length"),
        node("SequenceErase", "pieces position", "shorter"),
        node("ConcatFromSequence", "shorter", "rest", axis=axis),
        node("SequenceConstruct", "piece piece", "pair"),
        node("ConcatFromSequence", "pair", "stack", axis=-2, new_axis=1),
    ]
    check(model(nodes, inputs, "piece found length rest stack", {} if split is None else {"split": split}), inputs)


def test_loop_collects_a_sequence_through_a_branch(check):
    """As PyTorch exports repeat_interleave, with the rows that have no repeats left out."""

    def returning_sequence(nodes, inputs, outputs):
        result = graph(nodes, inputs, outputs)
        result.output[-1].type.CopyFrom(helper.make_sequence_type_proto(info("").type))
        return result

    append = [node("SequenceAt", "rows i", "row"), node("Tile", "row times", "copies")]
    body = returning_sequence(
        [
            node("Gather", "repeats i", "times"),
            node("ReduceMin", "times", "count", keepdims=0),
            node("Cast", "count", "any", to=TensorProto.BOOL),
            node(
                "If",
                "any",
                "next",
                then_branch=returning_sequence([*append, node("SequenceInsert", "so_far copies", "more")], {}, "more"),
                else_branch=returning_sequence([node("Identity", "so_far", "same")], {}, "same"),
            ),
            node("Identity", "go", "again"),
        ],
        {"i": np.int64(0), "go": np.True_},
        "again next",
    )
    body.input.add(name="so_far").type.CopyFrom(body.output[-1].type)
    nodes = [
        node("SplitToSequence", "x", "rows"),
        node("SequenceLength", "rows", "n"),
        node("SequenceEmpty", "", "none"),
        node("Loop", "n yes none", "all", body=body),
        node("ConcatFromSequence", "all", axis=0),
    ]
    inputs = {"x": normal(4, 3), "repeats": ints([2, 1], [0, 1], [1, 1], [3, 1])}
    check(model(nodes, inputs, "y", {"yes": np.True_}), inputs, [np.repeat(inputs["x"], [2, 0, 1, 3], axis=0)])


def test_functions_take_attributes_defaults_and_missing_inputs(check):
    leaky = function(
        "Leaky",
        "x low",
        "y",
        [referring("slope", "alpha", node("LeakyRelu", "x", "t")), node("Clip", "t low")],
        attribute_protos=[helper.make_attribute("slope", 0.5)],
    )
    twice = function(
        "Twice",
        "x low",
        "y t",
        [referring("first", "slope", node("local.Leaky", "x", "t")), node("local.Leaky", "t low")],
        attributes=["first"],
    )
    nodes = [node("local.Twice", "x floor", "t y", first=0.25)]
    once = np.where(X < 0, X * np.float32(0.25), X)
    expected = [np.maximum(np.where(once < 0, once / 2, once), np.float32(-0.05)), once]
    check(model(nodes, {"x": X}, "t y", {"floor": np.float32(-0.05)}, functions=[leaky, twice]), {"x": X}, expected)


def test_nodes_out_of_order(check):
    check(model([node("Add", "a b"), node("Exp", "a", "b"), node("Neg", "x", "a")], {"x": X}), {"x": X})


def test_outputs_that_are_inputs_constants_or_copies(check):
    nodes = [node("Identity", "x", "copy"), node("Identity", "w", "constant_copy")]
    check(model(nodes, {"x": X}, "x w copy constant_copy", {"w": normal(4)}), {"x": X}, [X, normal(4), X, normal(4)])


@pytest.mark.parametrize(
    "dtype", ["float32", "float64", "float16", "int8", "uint16", "int32", "int64", "uint64", "bool"]
)
def test_constants_in_typed_fields(check, dtype):
    values = np.array([0, 1, 100, -7]).astype(dtype)
    stored = model([node("Identity", "w")], {})
    stored.graph.initializer.append(helper.make_tensor("w", helper.np_dtype_to_tensor_dtype(values.dtype), [4], values))
    check(stored, {}, [values])


@pytest.mark.parametrize("indices", [ints(1, 5), ints([0, 1], [1, 2])])
def test_sparse_initializer(check, indices):
    sparse = model([node("Add", "x w")], {"x": X})
    values = numpy_helper.from_array(np.array([2, -3], np.float32), "w")
    sparse.graph.sparse_initializer.append(helper.make_sparse_tensor(values, numpy_helper.from_array(indices), [2, 3]))
    check(sparse, {"x": X}, [X + np.array([[0, 2, 0], [0, 0, -3]], np.float32)])


def with_external_weights(location, **entries):
    """A model that adds three floats from that file to X."""
    external = model([node("Add", "x w")], {"x": X})
    weights = external.graph.initializer.add(name="w", data_type=TensorProto.FLOAT, dims=[3])
    weights.data_location = TensorProto.EXTERNAL
    for key, value in {"location": location, **entries}.items():
        weights.external_data.add(key=key, value=str(value))
    return external


@pytest.mark.parametrize("offset", [0, 3, 2**32 + 64])
def test_external_data(check, tmp_path, offset):
    (tmp_path / "data").mkdir()
    with (tmp_path / "data/weights").open("wb") as file:
        file.seek(offset)  # The gap takes no space.
        file.write(normal(3).tobytes())
    (tmp_path / "link").symlink_to("data/weights")
    check(with_external_weights("link", offset=offset, length=12), {"x": X}, [X + normal(3)])


def test_external_data_of_length_0_has_the_size_of_its_tensor(check, tmp_path):
    (tmp_path / "weights").write_bytes(normal(3).tobytes() * 2)
    check(with_external_weights("weights", length=0), {"x": X}, [X + normal(3)])


@pytest.mark.parametrize("location", ["../secret", "inner/../../secret", "link", "folder_link/secret", "absolute", ""])
def test_external_data_outside_the_folder_is_refused(refusal, tmp_path, location):
    (tmp_path / "secret").write_bytes(normal(3).tobytes())
    folder = tmp_path / "model"
    (folder / "inner").mkdir(parents=True)
    (folder / "link").symlink_to(tmp_path / "secret")
    (folder / "folder_link").symlink_to(tmp_path)
    external = with_external_weights(tmp_path / "secret" if location == "absolute" else location)
    (folder / "model.onnx").write_bytes(external.SerializeToString())
    assert "not inside the model's folder" in refusal(folder / "model.onnx", [X])


def test_external_data_in_a_cache_of_blobs(run_model, refusal, tmp_path):
    """As Hugging Face lays it out: every file of a snapshot is a link into one folder."""
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snapshots/main/onnx"
    blobs.mkdir()
    snapshot.mkdir(parents=True)
    (blobs / "1a").write_bytes(with_external_weights("weights").SerializeToString())
    (snapshot / "model.onnx").symlink_to("../../../blobs/1a")
    for target in "blobs/2b", "blobs_of_another":
        (tmp_path / target).write_bytes(normal(3).tobytes())

    (snapshot / "weights").symlink_to("../../../blobs/2b")
    np.testing.assert_array_equal(run_model(snapshot / "model.onnx", [X])[0], X + normal(3))
    (snapshot / "weights").unlink()
    (snapshot / "weights").symlink_to("../../../blobs_of_another")
    assert "not inside the model's folder" in refusal(snapshot / "model.onnx", [X])


@pytest.mark.parametrize(
    ("location", "entries", "reason"),
    [
        ("missing", {}, "No such file"),
        ("weights", {"offset": 4}, "too few"),
        ("weights", {"offset": 2**64 - 4}, "too few"),
        ("weights", {"offset": -4}, "not a number"),
        ("weights", {"length": 8}, "needs 12 bytes"),
    ],
)
def test_bad_external_data_is_refused(refusal, tmp_path, location, entries, reason):
    (tmp_path / "weights").write_bytes(normal(3).tobytes())
    message = refusal(with_external_weights(location, **entries), [X])
    assert 'initializer "w"' in message
    assert reason in message


def test_every_untranslatable_node_is_named_once(refusal):
    branch = graph([node("StringNormalizer", "x", "inner", name="third")], {}, "inner")
    nodes = [
        node("NoSuchOperator", "x", "a", name="first"),
        node("Add", "a whole", "b", name="innocent"),
        node("Cast", "b", "c", to=TensorProto.COMPLEX128, name="second"),
        node("If", "flag", then_branch=branch, else_branch=graph([node("Abs", "x", "d")], {}, "d")),
    ]
    message = refusal(model(nodes, {"x": X}, "y c", {"whole": ints(1), "flag": np.True_}))
    missing = ['"NoSuchOperator", at node "first"', '"StringNormalizer", at node "third"']
    for expected in [*missing, '"second" (Cast)', "complex128"]:
        assert message.count(expected) == 1
    assert "innocent" not in message


def test_a_node_of_an_unknown_domain_converts_but_needs_its_operator(saved, run_linnet, refusal, tmp_path):
    custom = model([node("acme.Frob", "x", gain=2.0, sizes=[1, 2], label="a")], {"x": X})
    assert run_linnet("convert", saved(custom), "-o", tmp_path / "model.lnn").returncode == 0
    assert "acme.Frob" in refusal(tmp_path / "model.lnn", [X])


def nested_ifs(depth):
    leaf = graph([node("Abs", "x")], {})
    outermost = model([], {"x": X}, "y", {"flag": np.True_})
    inner = outermost.graph
    for _ in range(depth):
        inner.node.append(node("If", "flag", else_branch=leaf, then_branch=graph([], {})))
        inner = next(attribute.g for attribute in inner.node[0].attribute if attribute.name == "then_branch")
    return outermost


def doubling_functions(depth):
    calls = [[node(f"local.F{level + 1}", "x", "t"), node(f"local.F{level + 1}", "t")] for level in range(depth)]
    functions = [function(f"F{level}", "x", "y", body) for level, body in enumerate([*calls, [node("Abs", "x")]])]
    return model([node("local.F0", "x")], {"x": X}, functions=functions)


def with_initializer(**fields):
    broken = model([node("Add", "x w")], {"x": X})
    broken.graph.initializer.add(name="w", data_type=TensorProto.FLOAT, **fields)
    return broken


RECURSIVE = function("F", "x", "y", [node("local.F", "x", "t"), node("local.F", "t")])
BAD_MODELS = {
    "no input, initializer or earlier node gives": model([node("Abs", "z", "y"), node("Abs", "y", "z")], {"x": X}),
    'output "y"': model([], {"x": X}),
    "already has a value": model([node("Abs", "x"), node("Neg", "x")], {"x": X}),
    "input 1 is missing": model([node("Gemm", "x")], {"x": X}),
    "is a sequence, but": model([node("SequenceConstruct", "x")], {"x": X}),
    "is a sequence, not a tensor": model([node("SequenceConstruct", "x", "s"), node("Abs", "s")], {"x": X}),
    "is not a sequence": model([node("SequenceLength", "x")], {"x": X}),
    "has no output 1": model([node("Abs", "x", "y z")], {"x": X}),
    '"axis" is missing': model([node("Concat", "x x")], {"x": X}),
    '"axis" has the wrong type': model([node("Softmax", "x", axis="last")], {"x": X}),
    "opset 6 is older than 7": model([node("Add", "x x")], {"x": X}, opset=6),
    "opset 1000 is newer": model([node("Abs", "x")], {"x": X}, opset=1000),
    "needs 12 bytes, but has 4": with_initializer(dims=[3], raw_data=b"1234"),
    "not a shape": with_initializer(dims=[2**40, 2**40]),
    "graphs nest more than": nested_ifs(70),
    "calls nest more than": model([node("local.F", "x")], {"x": X}, functions=[RECURSIVE]),
    "functions expand to more than": doubling_functions(40),
}


@pytest.mark.parametrize("reason", BAD_MODELS)
def test_bad_model_is_refused(refusal, reason):
    assert reason in refusal(BAD_MODELS[reason], [X])


def test_every_truncation_is_refused(refusal, tmp_path):
    whole = model([node("Add", "x w")], {"x": X}, "y", {"w": normal(3)})
    del whole.opset_import[1:]
    data = whole.SerializeToString()
    for size in range(len(data)):
        (tmp_path / "cut.onnx").write_bytes(data[:size])
        assert "cut.onnx" in refusal(tmp_path / "cut.onnx", [X])
