"""Runs TFLite, ONNX, GGUF and .lnn models on NumPy arrays.

(scores,) = linnet.Session("model.onnx").run({"image": pixels})
"""

from linnet import text
from linnet._core import Error, Model, Normalization, Quantization, Session, Signature, TensorInfo, __version__

__all__ = [
    "Error",
    "Model",
    "Normalization",
    "Quantization",
    "Session",
    "Signature",
    "TensorInfo",
    "__version__",
    "text",
]
