"""Times Session.run on a model of one tiny node. All but a small part of that is the cost of calling from Python.

Needs the linnet and onnx packages.
"""

import tempfile
import timeit
from pathlib import Path

import numpy as np
import onnx.parser

import linnet

# Rounds are short, so that some of them escape a shared machine's other work.
CALLS = 200
ROUNDS = 4000
MODEL = '<ir_version: 8, opset_import: ["" : 17]> negate (float[4] x) => (float[4] y) { y = Neg(x) }'


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        onnx.save(onnx.parser.parse_model(MODEL), path)
        session = linnet.Session(path, threads=1)
        inputs = {"x": np.ones(4, np.float32)}
        seconds = min(timeit.repeat(lambda: session.run(inputs), number=CALLS, repeat=ROUNDS))
    print(f"{seconds / CALLS * 1e6:.2f} µs a call, the run included")


if __name__ == "__main__":
    main()
