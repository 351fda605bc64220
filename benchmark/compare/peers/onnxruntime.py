"""ONNX Runtime's CPU provider with every optimisation. Inputs and outputs are bound once, outside the timing."""

from pathlib import Path

import onnxruntime

from compare.cases import Array, Case
from compare.peers import Loaded, Settings


def convert(case: Case, folder: Path) -> Path:
    import onnx  # here, so that the processes that measure start sooner

    # Weights that are also listed as inputs could be overridden, which keeps them from being folded and packed.
    model = onnx.load(case.model)
    weights = {weight.name for weight in model.graph.initializer}
    overridable = [value for value in model.graph.input if value.name in weights]
    if not overridable or model.ir_version < onnx.IR_VERSION_2019_1_22:
        return case.model
    for value in overridable:
        model.graph.input.remove(value)
    onnx.save(model, folder / "model.onnx")
    return folder / "model.onnx"


def load(model: Path, case: Case, inputs: dict[str, Array], settings: Settings) -> Loaded:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = settings.threads
    if settings.variant == "unsaturated":  # without VNNI, its fastest int8 kernels can overflow
        options.add_session_config_entry("session.x64quantprecision", "1")
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    binding = session.io_binding()

    def feed(arrays: dict[str, Array]) -> None:
        for name, array in arrays.items():
            binding.bind_cpu_input(name, array)
        for name in case.output_names:
            binding.bind_output(name)

    feed(inputs)
    return Loaded(lambda: session.run_with_iobinding(binding), binding.copy_outputs_to_cpu, feed)
