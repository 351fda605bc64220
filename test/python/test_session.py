"""The Python package, with NumPy as the oracle."""

import gc
import multiprocessing
import os
import runpy
import signal
import subprocess
import sys
import time
import tracemalloc
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import onnx.parser
import pytest

import linnet

EXAMPLES = Path(__file__).parents[2] / "examples"
SUBTRACT = "(float[N, 3] a, float[3] b) => (float[N, 3] d, float[N, 3] n) { d = Sub(a, b) n = Neg(d) }"
ENDLESS = """(bool go, float x) => (float y) {
  y = Loop("", go, x) <body = step (int64 i, bool c, float v) => (bool d, float w) { d = Identity(c) w = Neg(v) }>
}"""
A = np.arange(6, dtype=np.float32).reshape(2, 3)
B = np.array([5, 0, -1], np.float32)


@pytest.fixture
def model_file(tmp_path):
    def write(graph):
        path = tmp_path / "modèle à part.onnx"
        onnx.save(onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> graph {graph}'), path)
        return path

    return write


@pytest.fixture
def session(model_file):
    return linnet.Session(model_file(SUBTRACT))


@pytest.mark.parametrize(
    "inputs",
    [{"b": B, "a": A}, [A, B], (A, B), [np.asfortranarray(A), B[::-1].copy()[::-1]], [np.broadcast_to(A, A.shape), B]],
    ids=["by name", "in order", "tuple", "strided", "read-only"],
)
def test_runs(session, inputs):
    difference, negated = session.run(inputs)
    np.testing.assert_array_equal(difference, A - B, strict=True)
    np.testing.assert_array_equal(negated, B - A, strict=True)


@pytest.mark.parametrize("shape", [(), (0, 2), (2, 3)])
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "?"])
def test_every_type_goes_in_and_out(model_file, dtype, shape):
    array = np.asarray(np.arange(np.prod(shape, dtype=int)).reshape(shape) + 1).astype(dtype)
    name = onnx.TensorProto.DataType.Name(onnx.helper.np_dtype_to_tensor_dtype(array.dtype)).lower()
    declared = f"{name}{list(shape) if shape else ''}"
    session = linnet.Session(model_file(f"({declared} x) => ({declared} y) {{ y = Identity(x) }}"))
    assert session.inputs[0].dtype == array.dtype.name
    np.testing.assert_array_equal(session.run([array])[0], array, strict=True)


def test_results_outlive_later_runs_and_the_session(model_file):
    session = linnet.Session(model_file(SUBTRACT))
    first, _ = session.run([A, B])
    session.run([np.ones((1000, 3), np.float32), B])
    del session
    gc.collect()
    first += 1
    np.testing.assert_array_equal(first, A - B + 1)


def test_large_results_are_not_copied_and_still_outlive_later_runs(model_file):
    session = linnet.Session(model_file("(float[N] x) => (float[N] y) { y = Neg(x) }"))
    inputs = [np.full(100_000, value, np.float32) for value in range(5)]
    addresses = [session.run([x])[0].ctypes.data for x in inputs]
    assert addresses[0] == addresses[2] != addresses[1], "dropped results leave their memory to the session"
    kept = [session.run([x])[0] for x in inputs]
    kept[0] += 1
    del session
    np.testing.assert_array_equal([kept[0] - 1, *kept[1:]], np.negative(inputs))


def test_numpy_copies_an_input_only_when_it_is_strided(session):
    def peak_bytes(array):
        tracemalloc.start()
        session.run([array, B])
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    large = np.ones((100_000, 3), np.float32)
    assert peak_bytes(large) < large.nbytes / 10
    assert peak_bytes(large[::-1]) >= large.nbytes


@pytest.mark.parametrize(
    ("inputs", "error", "words"),
    [
        ({"a": A, "typo": B}, linnet.Error, "typo"),
        ({"a": A}, linnet.Error, '"b"'),
        ({"a": A.astype(np.float64), "b": B}, linnet.Error, "float64"),
        ({"a": A.reshape((1,) * 9 + A.shape), "b": B}, linnet.Error, '"a"'),
        ({"a": A.astype(np.complex128), "b": B}, linnet.Error, '"a"'),
        ({"a": None, "b": B}, TypeError, '"a"'),
        ({"a": A.tolist(), "b": B}, TypeError, '"a"'),
        ({0: A, "b": B}, TypeError, "strings"),
        (A, TypeError, "dict"),
    ],
)
def test_bad_input_raises_and_leaves_the_session_usable(session, inputs, error, words):
    with pytest.raises(error, match=words):
        session.run(inputs)
    np.testing.assert_array_equal(session.run([A, B])[0], A - B)


def test_bad_model_or_option_raises(model_file, tmp_path):
    with pytest.raises(linnet.Error, match="absent"):
        linnet.Session(tmp_path / "absent.onnx")
    with pytest.raises(linnet.Error, match="quantum"):
        linnet.Session(model_file(SUBTRACT), backends=["quantum"])


def test_model_describes_itself_and_survives_saving(model_file, tmp_path):
    linnet.Model(model_file(SUBTRACT)).save(tmp_path / "saved.lnn")
    model = linnet.Model(tmp_path / "saved.lnn")
    described = [(info.name, info.dtype, info.shape, info.quantization) for info in model.inputs]
    assert described == [("a", "float32", (None, 3), None), ("b", "float32", (3,), None)]
    assert [info.name for info in model.outputs] == ["d", "n"]
    np.testing.assert_array_equal(linnet.Session(model, backends=["reference"]).run([A, B])[0], A - B)


def test_threads_that_share_a_session_get_their_own_results(session):
    arrays = [np.full((500 + index % 3, 3), index, np.float32) for index in range(200)]
    with ThreadPoolExecutor(4) as pool:
        for array, (difference, _) in zip(arrays, pool.map(lambda a: session.run([a, B]), arrays), strict=True):
            np.testing.assert_array_equal(difference, array - B)


def test_another_thread_can_cancel_an_endless_run(model_file):
    session = linnet.Session(model_file(ENDLESS))
    with ThreadPoolExecutor(1) as pool:
        run = pool.submit(session.run, [np.array(True), np.array(1, np.float32)])
        while wait([run], timeout=0.05).not_done:
            session.cancel()
    with pytest.raises(linnet.Error, match="cancel") as raised:
        run.result()
    assert raised.value.code == "cancelled"


@contextmanager
def timer(handler: Callable[..., object]) -> Iterator[None]:
    """Calls the handler by way of a signal, five times a second."""
    before = signal.signal(signal.SIGALRM, handler)
    signal.setitimer(signal.ITIMER_REAL, 0.2, 0.2)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)


def run_for_ever(session: linnet.Session) -> None:
    session.run([np.array(True), np.array(1, np.float32)])


def test_ctrl_c_stops_a_run_and_the_session_stays_usable(model_file: Callable[[str], Path]) -> None:
    def interrupt() -> None:
        session = linnet.Session(model_file(ENDLESS))
        signal.signal(signal.SIGINT, signal.default_int_handler)
        with subprocess.Popen(["sh", "-c", f"sleep 1; kill -INT {os.getpid()}"]), pytest.raises(KeyboardInterrupt):
            run_for_ever(session)
        assert session.run([np.array(False), np.array(3, np.float32)])[0] == 3

    assert exit_code_of_child(interrupt) == 0


def test_a_run_goes_on_after_a_handler_that_raises_nothing(model_file: Callable[[str], Path]) -> None:
    def interrupt() -> None:
        session, calls = linnet.Session(model_file(ENDLESS)), iter(range(3))
        with timer(lambda *_: next(calls)), pytest.raises(StopIteration):
            run_for_ever(session)
        with timer(lambda *_: session.reset_state()), pytest.raises(linnet.Error, match="signal handler"):
            run_for_ever(session)

    assert exit_code_of_child(interrupt) == 0


def test_nobody_waits_for_ever_for_a_busy_session(model_file: Callable[[str], Path]) -> None:
    session = linnet.Session(model_file(ENDLESS))

    def use_in_child() -> None:
        with pytest.raises(linnet.Error, match="forked"):
            session.reset_state()

    with ThreadPoolExecutor(1) as pool:
        run = pool.submit(run_for_ever, session)
        try:
            time.sleep(1)
            assert exit_code_of_child(use_in_child) == 0
            with timer(signal.default_int_handler), pytest.raises(KeyboardInterrupt):
                run_for_ever(session)
        finally:
            while wait([run], timeout=0.05).not_done:
                session.cancel()


def resident_mib() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 2**20


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_memory_comes_back_after_one_large_input(session: linnet.Session) -> None:
    session.run([A, B])
    before = resident_mib()
    for _ in range(2):
        session.run([np.ones((4_000_000, 3), np.float32), B])
    for _ in range(65):
        np.testing.assert_array_equal(session.run([A, B])[0], A - B)
    assert resident_mib() - before < 20


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_constants_for_each_length_do_not_pile_up(model_file: Callable[[str], Path]) -> None:
    graph = """(int64[N] x) => (int64 y) <int64 zero = {0}, int64 one = {1}> {
      n = Size(x) table = Range(zero, n, one) products = Mul(x, table) y = ReduceSum<keepdims = 0>(products)
    }"""
    session, ones = linnet.Session(model_file(graph)), np.ones(200_000, np.int64)
    before = resident_mib()
    for length in range(len(ones) - 100, len(ones)):
        assert session.run([ones[:length]])[0] == length * (length - 1) // 2
    assert resident_mib() - before < 60


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_results_beside_a_state_do_not_hold_on_to_it(model_file: Callable[[str], Path]) -> None:
    graph = """(float[N] a, float[N] b, float[N] c) => (float top, float[N] p, float[N] q, float[N] r) {
      top = ReduceMax<keepdims = 0>(a) p = Add(b, c) q = Neg(a) r = Abs(c)
    }"""
    session = linnet.Session(model_file(graph))
    state, expected = [np.ones(250_000, np.float32) for _ in range(3)], [1, 1, 1]
    tops, kept = [], []
    before = resident_mib()
    for step in range(50):
        top, *state = session.run(state)
        tops.append((top, expected[0]))
        expected = [expected[1] + expected[2], -expected[0], abs(expected[2])]
        if step in (5, 6):
            kept += zip(state, expected, strict=True)
    assert resident_mib() - before < 40
    assert all((array == number).all() for array, number in tops + kept)


def exit_code_of_child(body):
    child = multiprocessing.get_context("fork").Process(target=body)
    child.start()
    child.join(timeout=60)
    child.kill()
    return child.exitcode


def test_a_forked_child_runs_and_frees_a_session(model_file):
    sessions = [linnet.Session(model_file(SUBTRACT), threads=2)]
    large = np.ones((100_000, 3), np.float32)
    sessions[0].run([large, B])

    def run_and_free():
        np.testing.assert_array_equal(sessions.pop().run([large, B])[0], large - B)

    assert exit_code_of_child(run_and_free) == 0


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_a_graph_too_large_for_the_address_space_is_an_error(model_file, tmp_path):
    nodes = " ".join(f"v{index + 1} = Add(v{index}, v0)" for index in range(30_000))
    linnet.Model(model_file(f"(float[2] v0) => (float[2] v30000) {{ {nodes} }}")).save(tmp_path / "long.lnn")
    script = """
import resource, sys, numpy, linnet
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + (int(sys.argv[2]) << 20), resource.RLIM_INFINITY))
try:
    print(linnet.Session(sys.argv[1], threads=1).run([numpy.ones(2, "f")])[0][0])
except linnet.Error as error:
    print("system refused" in str(error) and error.code)
"""
    environment = os.environ | {"PYTHONPATH": str(Path(linnet.__file__).parents[1])}
    outcomes = {
        subprocess.check_output([sys.executable, "-c", script, tmp_path / "long.lnn", str(room)], env=environment)
        for room in [6, 10, 15, 22, 30, 40, 55, 70, 100, 300]
    }
    assert outcomes == {b"out_of_memory\n", b"30001.0\n"}


def test_example_sees_a_seven(capsys):
    runpy.run_path(EXAMPLES / "python/classify.py")
    assert capsys.readouterr().out.startswith("seven")
