"""ResNet-18 quantized by Linnet, beside ONNX Runtime's static quantizer. `./dev check-all whole-models` runs this.

The pictures are crops of the photographs that scikit-image and scikit-learn ship. No photograph serves both for
calibration and for measuring.
"""

from pathlib import Path

import numpy as np
import onnxruntime
import skimage.data
from onnxruntime import quantization
from PIL import Image
from sklearn.datasets import load_sample_image

MODEL = Path(__file__).parents[3] / "build/models/trained/resnet18_a1_onnx/model.onnx"
CROPS = 8
MEAN, DEVIATION = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])


def crops_of(photographs):
    random = np.random.default_rng(0)
    for pixels in photographs:
        picture = Image.fromarray(pixels).convert("RGB")
        for _ in range(CROPS):
            side = int(min(picture.size) * random.uniform(0.5, 1))
            left, top = (random.integers(0, size - side + 1) for size in picture.size)
            crop = picture.crop((left, top, left + side, top + side)).resize((224, 224), Image.Resampling.BICUBIC)
            yield ((np.asarray(crop) / 255 - MEAN) / DEVIATION).transpose(2, 0, 1)[None].astype(np.float32)


class Calibration(quantization.CalibrationDataReader):
    def __init__(self, images):
        self.remaining = iter(images)

    def get_next(self):
        return next(({"image": image} for image in self.remaining), None)


def logits_of(path, images):
    options = onnxruntime.SessionOptions()
    # Without VNNI, its quickest 8-bit kernels saturate, which is no fault of its quantizer.
    options.add_session_config_entry("session.x64quantprecision", "1")
    session = onnxruntime.InferenceSession(path, options)
    return np.array([session.run(None, {"image": image})[0] for image in images])


def test_resnet18_is_as_close_to_float_as_with_onnx_runtime(run_linnet, run_model, tmp_path):
    data = skimage.data
    calibration = list(crops_of([data.astronaut(), data.coffee(), data.coins(), load_sample_image("china.jpg")]))
    held_out = list(crops_of([data.chelsea(), data.rocket(), data.camera(), load_sample_image("flower.jpg")]))
    expected = logits_of(MODEL, held_out)

    def decibels(actual):
        return 10 * np.log10(np.sum(expected**2) / np.sum((actual - expected) ** 2))

    (tmp_path / "samples").mkdir()
    for index, image in enumerate(calibration):
        np.save(tmp_path / f"samples/{index}.npy", image)
    done = run_linnet("quantize", MODEL, "--calibration", tmp_path / "samples", "-o", tmp_path / "ours.lnn")
    assert done.returncode == 0, done.stderr
    ours = decibels(np.array([run_model(tmp_path / "ours.lnn", [image])[0] for image in held_out]))

    theirs = {}
    for method in ["MinMax", "Percentile"]:
        path = tmp_path / f"{method}.onnx"
        options = {"per_channel": True, "calibrate_method": quantization.CalibrationMethod[method]}
        quantization.quantize_static(MODEL, path, Calibration(calibration), **options)
        theirs[method] = decibels(logits_of(path, held_out))
    print(f"Linnet {ours:.1f} dB; ONNX Runtime", ", ".join(f"{name} {value:.1f} dB" for name, value in theirs.items()))
    assert ours >= max(theirs.values()) - 1
