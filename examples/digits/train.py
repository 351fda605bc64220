"""Trains the bundled digit classifier, and writes digits.tflite, seven.png and labels.txt beside this file.

The data is "Optical Recognition of Handwritten Digits" by E. Alpaydin and C. Kaynak (UCI Machine Learning
Repository, 1998, CC BY 4.0), as scikit-learn ships it: 1,797 pictures of 8x8 pixels. The packages that this
script needs are in requirements/export.txt.
"""

from pathlib import Path

import litert_torch
import numpy as np
import torch
from PIL import Image
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from torch import Tensor, nn

FOLDER = Path(__file__).parent
LABELS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
SHOWN_DIGIT = 7
PICTURE_SIZE = (64, 64)
EPOCHS = 40
BATCH_SIZE = 32


class Classifier(nn.Module):
    """Takes grey NHWC pictures, light on dark, on any scale. Returns each digit's probability."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv2d(1, 8, 3, padding=1),
            nn.ReLU(),
            nn.Conv2d(8, 8, 3, padding=1, groups=8),
            nn.Conv2d(8, 16, 1),
            nn.ReLU(),
            nn.MaxPool2d(4, 2),
            nn.Conv2d(16, len(LABELS), 3),
            nn.Flatten(),
        )

    def logits(self, image: Tensor) -> Tensor:
        brightest = image.amax((1, 2, 3), keepdim=True).clamp(min=1e-6)
        logits: Tensor = self.layers((image / brightest).permute(0, 3, 1, 2))
        return logits

    def forward(self, image: Tensor) -> Tensor:
        return self.logits(image).softmax(1)


def train(images: Tensor, digits: Tensor) -> Classifier:
    classifier = Classifier()
    optimizer = torch.optim.AdamW(classifier.parameters(), lr=5e-3)
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(images)).split(BATCH_SIZE):
            optimizer.zero_grad()
            nn.functional.cross_entropy(classifier.logits(images[batch]), digits[batch]).backward()
            optimizer.step()
    classifier.eval()
    return classifier


def main() -> None:
    torch.manual_seed(0)
    data = load_digits()
    parts = train_test_split(data.images[..., None].astype(np.float32), data.target, test_size=0.2, random_state=0)
    train_images, test_images, train_digits, test_digits = map(torch.from_numpy, parts)

    classifier = train(train_images, train_digits)
    right = int((classifier(test_images).argmax(1) == test_digits).sum())
    print(f"Right on {right} of {len(test_digits)} pictures that it was not trained on")
    litert_torch.convert(classifier, sample_kwargs={"image": test_images[:1]}).export(str(FOLDER / "digits.tflite"))

    sample = test_images[test_digits == SHOWN_DIGIT][0, ..., 0].numpy()
    picture = Image.fromarray((sample * 255 / sample.max()).round().astype(np.uint8))
    picture.resize(PICTURE_SIZE, Image.Resampling.NEAREST).save(FOLDER / f"{LABELS[SHOWN_DIGIT]}.png")
    (FOLDER / "labels.txt").write_text("\n".join(LABELS) + "\n")


if __name__ == "__main__":
    main()
