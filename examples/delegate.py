"""Runs a float TFLite model in LiteRT with and without Linnet's delegate, and compares the results.

python examples/delegate.py build/release/lib/liblinnet_delegate.so examples/digits/digits.tflite
"""

import sys

import numpy as np
from ai_edge_litert.interpreter import Interpreter, load_delegate
from numpy.typing import NDArray


def run(interpreter: Interpreter) -> NDArray[np.float32]:
    interpreter.allocate_tensors()
    generator = np.random.default_rng(0)
    for detail in interpreter.get_input_details():
        interpreter.set_tensor(detail["index"], generator.random(detail["shape"], np.float32))
    interpreter.invoke()
    return np.asarray(interpreter.get_tensor(interpreter.get_output_details()[0]["index"]))


library, model = sys.argv[1:]
linnet = load_delegate(library, {"threads": 2, "log": True})
with_linnet = run(Interpreter(model, experimental_delegates=[linnet]))
print("largest difference:", np.abs(with_linnet - run(Interpreter(model))).max())
