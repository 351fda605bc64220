"""OpenVINO's CPU plugin, on its own file format with shapes fixed where they can be, and without its usual bf16."""

from pathlib import Path

import openvino

from compare.cases import Array, Case
from compare.peers import Loaded, Settings

_CORE = openvino.Core()
_CORE.get_versions("CPU")  # loads the plugin's library now, so that it counts as neither load time nor memory


def convert(case: Case, folder: Path) -> Path:
    model = _CORE.read_model(case.model)
    if not case.sweep:
        model.reshape({index: list(array.shape) for index, array in enumerate(case.load_inputs().values())})
    openvino.save_model(model, folder / "model.xml", compress_to_fp16=False)
    return folder / "model.xml"


def load(model: Path, case: Case, inputs: dict[str, Array], settings: Settings) -> Loaded:
    properties = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_PRECISION_HINT": "f32",
        "INFERENCE_NUM_THREADS": settings.threads,
        "ENABLE_HYPER_THREADING": True,  # or it takes fewer threads than asked where two share a core
    }
    request = _CORE.compile_model(model, "CPU", properties).create_infer_request()

    def feed(arrays: dict[str, Array]) -> None:
        for index, array in enumerate(arrays.values()):
            request.set_input_tensor(index, openvino.Tensor(array))

    feed(inputs)
    # The base class's method skips the Python wrapper's handling of arguments.
    infer = super(openvino.InferRequest, request).infer
    return Loaded(lambda: infer({}, True, False), lambda: [tensor.data for tensor in request.output_tensors], feed)
