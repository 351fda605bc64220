"""ONNX Runtime's CPU provider with every optimisation. Inputs and outputs are bound once, outside the timing."""

from pathlib import Path

import onnxruntime

from compare.cases import Array, Case
from compare.peers import Loaded, Settings


def convert(case: Case, folder: Path) -> Path:
    return case.model


def load(model: Path, case: Case, inputs: dict[str, Array], settings: Settings) -> Loaded:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = settings.threads
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    binding = session.io_binding()
    for name, array in inputs.items():
        binding.bind_cpu_input(name, array)
    for name in case.output_names:
        binding.bind_output(name)
    return Loaded(lambda: session.run_with_iobinding(binding), binding.copy_outputs_to_cpu)
