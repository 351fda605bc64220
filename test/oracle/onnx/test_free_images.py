"""Networks of images whose batch, height and width are free: what conversion tells of their sizes must hold."""

import json

import numpy as np
import pytest
from onnx import TensorProto
from onnx_models import ints, model, node, normal

CONSTANTS = {
    "w": normal(6, 4, 3, 2),
    "grouped": normal(4, 3, 3, 3),
    "doubling": np.float32([1, 1, 2, 1]),
    "fractions": np.float32([1, 1, 0.7, 1.5]),
    "rows": ints(9),
    "pads": ints(0, 0, 1, 0, 0, 0, 2, 0),
    "crops": ints(1, -2, -1, 0),
    "last_axes": ints(-1, 2),
}
# Each makes `a` of `x`.
NODES = {
    "same": node("Conv", "x w", "a", pads=[1, 0, 1, 1]),
    "valid": node("Conv", "x w", "a"),
    "strided": node("Conv", "x w", "a", strides=[2, 3], pads=[1, 0, 0, 1]),
    "dilated": node("Conv", "x w", "a", dilations=[2, 2], pads=[2, 1, 2, 0]),
    "padded by rule": node("Conv", "x w", "a", strides=[1, 4], auto_pad="SAME_LOWER"),
    "transposed": node("ConvTranspose", "x grouped", "a", group=2, strides=[2, 1], pads=[1, 1, 1, 1]),
    "pooled": node("AveragePool", "x", "a", kernel_shape=[3, 3], strides=[2, 1], pads=[0, 1, 0, 1]),
    "pooled with ceiling": node("MaxPool", "x", "a", kernel_shape=[3, 3], strides=[2, 2], ceil_mode=1),
    "doubled": node("Resize", "x - doubling", "a"),
    "scaled": node("Resize", "x - fractions", "a"),
    "sized": node("Resize", "x - - rows", "a", axes=[2]),
    "padded": node("Pad", "x pads", "a"),
    "cropped": node("Pad", "x crops - last_axes", "a"),
    "shuffled": node("DepthToSpace", "x", "a", blocksize=2),
    "unshuffled": node("SpaceToDepth", "x", "a", blocksize=2),
}


def with_free_axes(fixed, axes):
    for image in fixed.graph.input:
        for axis in axes:
            image.type.tensor_type.shape.dim[axis].dim_param = f"{image.name}{axis}"
    return fixed


@pytest.fixture
def operators(saved, run_linnet):
    return lambda free: json.loads(run_linnet("inspect", saved(free), "--json").stdout)["operators"]


@pytest.mark.parametrize("name", NODES)
@pytest.mark.parametrize("axes", [[0], [0, 2], [0, 2, 3]], ids=str)
def test_each_size_is_right(check, name, axes):
    """Sizes that are thought fixed become constants, and those that are thought equal become one node."""
    sizes = [node("Shape", tensor, f"{tensor}{axis}", start=axis, end=axis + 1) for tensor in "xa" for axis in range(4)]
    nodes = [NODES[name], *sizes, node("Concat", " ".join(size.output[0] for size in sizes), axis=0)]
    free = with_free_axes(model(nodes, {"x": normal(1, 4, 10, 8)}, "y", CONSTANTS), axes)
    check(free, {"x": normal(3, 4, 14 if 2 in axes else 10, 6 if 3 in axes else 8)})


@pytest.mark.parametrize("name", NODES)
def test_channels_stay_known(operators, name):
    nodes = [NODES[name], node("Shape", "a", start=1, end=2)]
    free = with_free_axes(model(nodes, {"x": normal(1, 4, 10, 8)}, "y", CONSTANTS), [0, 2, 3])
    assert "Shape" not in operators(free)


def test_a_group_norm_after_a_layer_is_recognised(check, operators):
    nodes = [
        NODES["strided"],
        node("Reshape", "a groups", "split"),
        node("InstanceNormalization", "split ones zeros", "normal"),
        node("Shape", "a", "sizes"),
        node("Reshape", "normal sizes", "whole"),
        node("Mul", "whole scale"),
    ]
    constants = CONSTANTS | {"groups": ints(0, 2, -1), "scale": normal(6, 1, 1)}
    constants |= {"ones": np.ones(2, np.float32), "zeros": np.zeros(2, np.float32)}
    free = with_free_axes(model(nodes, {"x": normal(1, 4, 10, 8)}, "y", constants), [0, 2, 3])
    check(free, {"x": normal(3, 4, 13, 9)})
    assert operators(free) == {"Conv": 1, "GroupNorm": 1}


@pytest.mark.parametrize(
    ("own_scale", "own_shift", "others"), [(1, 0, []), (2, 0, ["Add", "Mul"]), (1, 3, ["Add", "Mul"])]
)
def test_a_scale_and_shift_replace_those_of_an_instance_norm_that_do_nothing(
    check, operators, own_scale, own_shift, others
):
    nodes = [
        node("InstanceNormalization", "x own_scale own_shift", "normal"),
        node("Mul", "normal scale", "scaled"),
        node("Add", "scaled shift"),
    ]
    constants = {"own_scale": np.full(4, own_scale, np.float32), "own_shift": np.full(4, own_shift, np.float32)}
    constants |= {"scale": normal(4, 1), "shift": normal(4, 1, seed=1)}
    free = with_free_axes(model(nodes, {"x": normal(1, 4, 10)}, "y", constants), [0, 2])
    check(free, {"x": normal(3, 4, 13)})
    assert set(operators(free)) == {"GroupNorm", *others}


def segmenter(source, target):
    """A transformer segmenter's head. It projects the tokens of one scale, resizes them to another, and mixes both."""
    nodes = [
        node("Conv", "x down", "coarse", strides=[4, 4], pads=[1] * 4),
        node("Conv", "x down", "fine", pads=[1] * 4),
        node("Reshape", f"{source} flat", "columns"),
        node("Transpose", "columns", "tokens", perm=[0, 2, 1]),
        node("MatMul", "tokens projection", "wide"),
        node("Transpose", "wide", "planes", perm=[0, 2, 1]),
        node("Shape", source, "batch", end=1),
        node("Shape", source, "own", start=2),
        node("Concat", "batch channels own", "image_sizes", axis=0),
        node("Reshape", "planes image_sizes", "image"),
        node("Shape", "image", "leading", end=2),
        node("Shape", target, "wanted", start=2),
        node("Concat", "leading wanted", "sizes", axis=0),
        node("Resize", "image - - sizes", "resized", mode="linear"),
        node("Concat", f"resized {target}", "both", axis=1),
        node("Conv", "both mix"),
    ]
    constants = {"down": normal(8, 4, 3, 3), "projection": normal(8, 64), "mix": normal(16, 72, 1, 1) / 9}
    constants |= {"flat": ints(0, 0, -1), "channels": ints(64)}
    return with_free_axes(model(nodes, {"x": normal(1, 4, 8, 8)}, "y", constants), [0, 2, 3])


@pytest.mark.parametrize(("source", "target", "widest"), [("coarse", "fine", 16), ("fine", "coarse", 64)])
def test_layers_go_ahead_of_a_resize_that_enlarges(check, saved, run_linnet, source, target, widest):
    head = segmenter(source, target)
    check(head, {"x": normal(2, 4, 21, 14)}, atol=1e-3)
    steps = json.loads(run_linnet("inspect", saved(head), "--plan", "--json", "--shape", "1x4x32x32").stdout)["steps"]
    (resize,) = [command for step in steps for command in step["commands"] if "= Resize" in command]
    assert f",{widest}]" in resize.split("=")[0]
    assert any("[8,64]" in command for step in steps for command in step["commands"]) == (widest == 64)


def test_a_merged_projection_leaves_the_model(operators):
    assert operators(segmenter("coarse", "fine"))["MatMul"] == 1


def test_sizes_of_an_empty_tensor_are_compared_as_they_are(check):
    """A size of 0 in a Reshape's list stands for the input's size."""
    nodes = [
        node("Shape", "x", "columns", start=1),
        node("Concat", "columns rest", "list", axis=0),
        node("Reshape", "x list", "turned"),
        node("Shape", "turned", "rows", end=1),
        node("Equal", "rows columns", "same"),
        node("Cast", "same", to=TensorProto.INT64),
    ]
    free = with_free_axes(model(nodes, {"x": normal(3, 2)}, "y", {"rest": ints(-1)}), [0, 1])
    check(free, {"x": normal(3, 2)}, [ints(1)])
    check(free, {"x": normal(3, 0)}, [ints(0)])
