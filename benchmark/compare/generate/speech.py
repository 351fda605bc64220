"""Text and speech models with trained weights, quantized and laid out as their publishers do it."""

import functools
import json
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import transformers
from huggingface_hub import hf_hub_download
from onnxruntime.quantization import quantize_dynamic
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from scipy.signal import resample_poly

from compare.cases import Array, Sweep
from compare.generate import samples, whisper
from compare.generate.oracle import FLOAT_TOLERANCE, model_path, write_case

MINILM = "Xenova/all-MiniLM-L6-v2"
PIPER = "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
KOKORO = "onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model_quantized.onnx"
# "The kettle has just boiled."
SENTENCE = "ðə kˈɛɾəl hɐz dʒˈʌst bˈɔɪld."  # noqa: RUF001

# Each layer rounds its input to a range that the largest element sets, so a last digit can move every level.
DYNAMIC_TOLERANCE = 0.15
DYNAMIC_ENCODER_TOLERANCE = 0.5  # Whisper's encoder has a few huge activations.
FORTY_LENGTHS = Sweep("sequence_length", axis=1, first=5, last=44)


def _write_minilm(precision: str, path: Path) -> None:
    published = hf_hub_download(MINILM, "onnx/model_quantized.onnx" if precision == "int8" else "onnx/model.onnx")
    if precision != "q4":
        shutil.copyfile(published, path)
        return
    quantizer = MatMulNBitsQuantizer(onnx.load(published), block_size=32, is_symmetric=True)
    quantizer.process()
    onnx.save(quantizer.model.model, path)


def _minilm(precision: str, sweep: Sweep | None, folder: Path, name: str) -> None:
    path = model_path(folder, name, "onnx")
    _write_minilm(precision, path)
    inputs = samples.sentence(sweep.first - 1 if sweep else 128)
    write_case(path, name, list(inputs.values()), DYNAMIC_TOLERANCE if precision == "int8" else FLOAT_TOLERANCE, sweep)


def _piper_inputs() -> dict[str, Array]:
    settings = json.loads(Path(hf_hub_download(PIPER[0], f"{PIPER[1]}.json")).read_text(encoding="utf-8"))
    phonemes = np.array([[settings["phoneme_id_map"][symbol][0] for symbol in "_".join(f"^{SENTENCE}$")]], np.int64)
    without_noise = np.array([0, 1, 0], np.float32)
    return {"input": phonemes, "input_lengths": np.array([phonemes.size], np.int64), "scales": without_noise}


def _piper(folder: Path, name: str) -> None:
    path = model_path(folder, name, "onnx")
    shutil.copyfile(hf_hub_download(*PIPER), path)
    write_case(path, name, list(_piper_inputs().values()))


def _kokoro_layer(folder: Path, name: str) -> None:
    """One of the vocoder's convolutions. No two runtimes give the same samples for the whole model."""
    block = "/decoder/decoder/generator/noise_res.1"
    start, end = f"{block}/Add_output_0", f"{block}/convs1.0/Conv_output_0"
    whole = onnx.load(hf_hub_download(*KOKORO))
    for value in start, end:
        whole.graph.value_info.append(
            onnx.helper.make_tensor_value_info(value, onnx.TensorProto.FLOAT, [1, 128, "steps"])
        )
    path = model_path(folder, name, "onnx")
    onnx.save(onnx.utils.Extractor(whole).extract_model([start], [end]), path)
    write_case(path, name, [np.random.default_rng(0).standard_normal((1, 128, 500), np.float32)])


@functools.cache
def _heard_sentence() -> Array:
    """Whisper's features of the sentence, as the Piper voice speaks it."""
    (audio,) = onnxruntime.InferenceSession(hf_hub_download(*PIPER)).run(None, _piper_inputs())
    extractor = transformers.WhisperFeatureExtractor.from_pretrained(whisper.REPOSITORY)
    features = extractor(resample_poly(audio.ravel(), 16000, 22050), sampling_rate=16000)["input_features"]
    return np.asarray(features, np.float32)


def _whisper(export: Callable[[Array, Path], list[Array]], int8_tolerance: float, folder: Path, name: str) -> None:
    """Writes the float32 model as NAME, and its dynamically quantized form as NAME_int8."""
    path, quantized = model_path(folder, name, "onnx"), model_path(folder, f"{name}_int8", "onnx")
    inputs = export(_heard_sentence(), path)
    write_case(path, name, inputs)
    # The quantizer writes a file of its own beside its input.
    with tempfile.TemporaryDirectory() as scratch:
        copy = shutil.copy(path, scratch)
        options = {"EnableSubgraph": True, "DefaultTensorType": onnx.TensorProto.FLOAT}
        kinds = ["MatMul"] if export is whisper.export_encoder else None
        quantize_dynamic(copy, quantized, op_types_to_quantize=kinds, extra_options=options)
    write_case(quantized, f"{name}_int8", inputs, int8_tolerance)


RECIPES: dict[str, Callable[[Path, str], None]] = {
    **{f"minilm_{each}_128": functools.partial(_minilm, each, None) for each in ("fp32", "int8")},
    **{f"minilm_{each}_lengths": functools.partial(_minilm, each, FORTY_LENGTHS) for each in ("fp32", "int8", "q4")},
    "whisper_encoder": functools.partial(_whisper, whisper.export_encoder, DYNAMIC_ENCODER_TOLERANCE),
    "whisper_decoder": functools.partial(_whisper, whisper.export_merged_decoder, DYNAMIC_TOLERANCE),
    "piper": _piper,
    "kokoro_int8_layer": _kokoro_layer,
}
