"""Time and memory grow no faster than the job: long graphs, large weights and many runs."""

import json
import resource
import subprocess

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

# Between a tenth of the runs and all of them.
FLAT_KIB = 4096
ROUNDS = 5


def save_graph(path, nodes, initializers, length, result):
    graph = helper.make_graph(
        nodes,
        "graph",
        [helper.make_tensor_value_info("v0", TensorProto.FLOAT, [1, length])],
        [helper.make_tensor_value_info(result, TensorProto.FLOAT, None)],
        initializers,
    )
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), path)
    return path


def save_chain(path, count):
    """A chain of layers with residuals, which no rewrite shortens."""
    nodes, weights = [], []
    for i in range(0, count, 4):
        weights.append(numpy_helper.from_array(np.full((8, 8), 1 / (i + 8), np.float32), f"w{i}"))
        nodes += [
            helper.make_node("MatMul", [f"v{i}", f"w{i}"], [f"v{i + 1}"]),
            helper.make_node("Add", [f"v{i + 1}", f"v{i}"], [f"v{i + 2}"]),
            helper.make_node("Tanh", [f"v{i + 2}"], [f"v{i + 3}"]),
            helper.make_node("Softmax", [f"v{i + 3}"], [f"v{i + 4}"]),
        ]
    return save_graph(path, nodes, weights, 8, f"v{count}")


def cost(*command):
    """The processor seconds and peak KiB of a command. GNU time's own seconds are too coarse."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    report = subprocess.run(["/usr/bin/time", "-f", "%M", *command], capture_output=True, text=True, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, int(report.stderr.split()[-1])


def repeat(linnet, *arguments):
    # A child of this process would start with our own peak memory, which would hide its growth.
    command = ["/usr/bin/time", linnet.with_name("linnet_repeat"), *map(str, arguments)]
    report = json.loads(subprocess.check_output(command))
    print(report)
    return report


def test_ten_times_the_nodes_cost_at_most_fifteen_times_as_much(linnet, tmp_path):
    def costs(source):
        converted = source.with_suffix(".lnn")
        converting = cost(linnet, "convert", source, "-o", converted)
        return converting, cost(linnet, "bench", converted, "--runs", "1", "--threads", "1")

    # Each round measures both sizes, so that both meet the same load on the machine.
    small, large = (save_chain(tmp_path / f"{count}.onnx", count) for count in (10_000, 100_000))
    growth = np.median([np.divide(costs(large), costs(small)) for _ in range(ROUNDS)], axis=0)
    print(f"growth of (time, memory) in convert {growth[0]}, and in load and plan {growth[1]}")
    assert growth.max() <= 15


def test_three_gigabytes_of_external_weights(run_linnet, run_model, tmp_path):
    rows, columns = 3 << 18, 1024
    table = np.memmap(tmp_path / "table.bin", np.float32, "w+", shape=(rows, columns))
    table[-1] = np.arange(columns)
    table.flush()
    weights = TensorProto(name="table", data_type=TensorProto.FLOAT, dims=table.shape)
    weights.data_location = TensorProto.EXTERNAL
    weights.external_data.add(key="location", value="table.bin")
    nodes = [
        helper.make_node("Cast", ["v0"], ["row"], to=TensorProto.INT64),
        helper.make_node("Gather", ["table", "row"], ["y"]),
    ]
    converted = tmp_path / "large.lnn"
    done = run_linnet("convert", save_graph(tmp_path / "large.onnx", nodes, [weights], 1, "y"), "-o", converted)
    assert done.returncode == 0, done.stderr
    try:
        (row,) = run_model(converted, [np.float32([[rows - 1]])])
    finally:
        converted.unlink()
    np.testing.assert_array_equal(row.ravel(), np.arange(columns))


def test_a_million_runs_leave_memory_flat(linnet, tmp_path):
    report = repeat(linnet, save_chain(tmp_path / "chain.onnx", 8), 1_000_000)
    assert report["peak_kib"] - report["peak_kib_after_a_tenth"] < FLAT_KIB


def test_minilm_plans_quickly_and_stays_flat_over_random_lengths(linnet, pytestconfig):
    model = pytestconfig.rootpath / "build/models/large/minilm_l6_onnx/model.onnx"
    if not model.exists():
        pytest.skip("./dev check-all whole-models downloads the model")
    report = repeat(linnet, model, 10_000, 64)
    assert report["median_new_plan_ms"] < 1
    assert report["peak_kib"] - report["peak_kib_after_a_tenth"] < FLAT_KIB
