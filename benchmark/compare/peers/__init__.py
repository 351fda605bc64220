"""The other runtimes, one module each. A module is imported only in the process that measures it.

Every module defines:
- `convert(case, folder)`: puts the case's model into the peer's best format, and returns that file.
- `load(model, case, inputs, settings)`: makes the model ready to run on `inputs`, and returns a `Loaded`.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from compare.cases import Array


@dataclass(frozen=True)
class Settings:
    threads: int
    variant: str
    half: bool = False  # whether to store and compute in fp16


@dataclass(frozen=True)
class Loaded:
    run: Callable[[], object]  # the only call that is timed
    outputs: Callable[[], list[Array]]  # the last run's, in the case's order
    feed: Callable[[dict[str, Array]], None] | None = None  # gives later runs inputs of other shapes, if the peer can


@dataclass(frozen=True)
class Peer:
    module: str
    title: str
    distribution: str
    formats: tuple[str, ...]
    # Ways to set the peer up. Each is tried on each model, and the fastest counts.
    variants: tuple[str, ...] = ("default",)
    # Slower ways, tried only when those all fail.
    reserves: tuple[str, ...] = ()
    # For each instruction set that the peer can be limited to, the environment that does so.
    isa_caps: dict[str, dict[str, str]] = field(default_factory=dict)
    # Whether it can be told to run a float32 model in fp16.
    has_fp16: bool = False


LITERT = Peer("litert", "LiteRT", "ai-edge-litert", ("tflite",), variants=("xnnpack", "ynnpack"), has_fp16=True)
ONNX_RUNTIME = Peer("onnxruntime", "ONNX Runtime", "onnxruntime", ("onnx",), reserves=("unsaturated",))
OPENVINO = Peer(
    "openvino",
    "OpenVINO",
    "openvino",
    ("onnx", "tflite"),
    isa_caps={"baseline": {"ONEDNN_MAX_CPU_ISA": "SSE41"}, "avx2": {"ONEDNN_MAX_CPU_ISA": "AVX2"}},
)
MNN = Peer("mnn", "MNN", "MNN", ("onnx", "tflite"), variants=("session", "module"), has_fp16=True)
NCNN = Peer("ncnn", "ncnn", "ncnn", ("onnx",), has_fp16=True)

PEERS = {peer.module: peer for peer in (LITERT, ONNX_RUNTIME, OPENVINO, MNN, NCNN)}
# LiteRT's aarch64 wheel has no YNNPACK, and ONNX Runtime's reserve is for x86. MNN's two interfaces run the same
# kernels, and emulating both would only take time.
ARM_PEERS = {
    "litert": replace(LITERT, variants=("xnnpack",)),
    "onnxruntime": replace(ONNX_RUNTIME, reserves=()),
    "mnn": replace(MNN, variants=("session",), reserves=("module",)),
    "ncnn": NCNN,
}
OWN_RUNTIME = {"tflite": LITERT, "onnx": ONNX_RUNTIME}
