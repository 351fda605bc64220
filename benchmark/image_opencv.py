"""Times Linnet and OpenCV, one thread each, at turning a 1080p NV21 frame into a normalised 224x224 input.

They take turns, and each figure is the best of many short rounds, since a shared machine's speed drifts.
Needs the release preset's linnet_benchmarks, and opencv-python-headless from PyPI.
"""

import json
import subprocess
import timeit
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

BENCHMARKS = Path(__file__).parents[1] / "build/release/bin/linnet_benchmarks"
WIDTH, HEIGHT, SIZE = 1920, 1080, 224
TURNS, ROUNDS, CALLS = 10, 20, 5

FRAME = np.random.default_rng(0).integers(0, 256, (HEIGHT * 3 // 2, WIDTH), dtype=np.uint8)
LUMA, CHROMA = FRAME[:HEIGHT], FRAME[HEIGHT:].reshape(HEIGHT // 2, WIDTH // 2, 2)
FULL_RGB = np.empty((HEIGHT, WIDTH, 3), np.uint8)
SMALL_RGB = np.empty((SIZE, SIZE, 3), np.uint8)
TENSOR = np.empty((SIZE, SIZE, 3), np.float32)


def normalise() -> None:
    cv2.addWeighted(SMALL_RGB, 1 / 128, SMALL_RGB, 0, -1, TENSOR, cv2.CV_32F)


def convert_then_resize() -> None:
    cv2.resize(cv2.cvtColor(FRAME, cv2.COLOR_YUV2RGB_NV21, FULL_RGB), (SIZE, SIZE), SMALL_RGB)
    normalise()


def resize_then_convert() -> None:
    """Quicker, but it samples colour at only 112x112."""
    luma, chroma = cv2.resize(LUMA, (SIZE, SIZE)), cv2.resize(CHROMA, (SIZE // 2, SIZE // 2))
    cv2.cvtColorTwoPlane(luma, chroma, cv2.COLOR_YUV2RGB_NV21, SMALL_RGB)
    normalise()


def opencv_microseconds(function: Callable[[], None]) -> float:
    return min(timeit.repeat(function, repeat=ROUNDS, number=CALLS)) / CALLS * 1e6


def linnet_microseconds() -> float:
    options = ["filter=image/nv21", "format=json", f"repetitions={ROUNDS}", "min_time=0.001"]
    report = subprocess.check_output([BENCHMARKS, *(f"--benchmark_{option}" for option in options)])
    return min(float(run["real_time"]) for run in json.loads(report)["benchmarks"] if run["run_type"] == "iteration")


if __name__ == "__main__":
    cv2.setNumThreads(1)
    ways = [convert_then_resize, resize_then_convert]
    names = ["Linnet", *(f"OpenCV {cv2.__version__}, {way.__name__}" for way in ways)]
    turns = [[linnet_microseconds(), *map(opencv_microseconds, ways)] for _ in range(TURNS)]
    for name, best in zip(names, np.min(turns, axis=0), strict=True):
        print(f"{name}: {best:.0f} µs")
