"""Runs TFLite, ONNX, GGUF and .lnn models on NumPy arrays.

(scores,) = linnet.Session("model.onnx").run({"image": pixels})
"""

from linnet import text
from linnet._core import (
    Error,
    LayerReport,
    Model,
    Normalization,
    OutputReport,
    Quantization,
    QuantizedModel,
    Session,
    Signature,
    SignatureReport,
    TensorInfo,
    Verdict,
    __version__,
    quantize_model,
)

__all__ = [
    "Error",
    "LayerReport",
    "Model",
    "Normalization",
    "OutputReport",
    "Quantization",
    "QuantizedModel",
    "Session",
    "Signature",
    "SignatureReport",
    "TensorInfo",
    "Verdict",
    "__version__",
    "quantize_model",
    "text",
]
