"""Classifies a picture of a digit with the bundled model."""

from pathlib import Path

import numpy as np
from PIL import Image

import linnet

DIGITS = Path(__file__).parents[1] / "digits"

session = linnet.Session(DIGITS / "digits.tflite")
picture = Image.open(DIGITS / "seven.png").convert("L").resize((8, 8))
(scores,) = session.run([np.asarray(picture, np.float32).reshape(1, 8, 8, 1)])

labels = (DIGITS / "labels.txt").read_text().splitlines()
print(f"{labels[scores.argmax()]} ({scores.max():.1%})")
