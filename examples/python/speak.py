"""Speaks a sentence of phonemes with a Piper voice from Hugging Face, into a WAV file.

Needs `pip install huggingface-hub`. Usage: python speak.py [FILE [PHONEMES]]
The phonemes are IPA, as `espeak-ng -q --ipa -v en-us "some words"` prints it.
"""

import json
import sys
import wave
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download

import linnet

REPOSITORY = "rhasspy/piper-voices"
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
# "The linnet sings in the hedge."
EXAMPLE = "ðə lˈɪnɪt sˈɪŋz ɪnðə hˈɛdʒ."  # noqa: RUF001

path = sys.argv[1] if len(sys.argv) > 1 else "speech.wav"
phonemes = " ".join(" ".join(sys.argv[2:]).split()) or EXAMPLE
settings = json.loads(Path(hf_hub_download(REPOSITORY, f"{VOICE}.json")).read_text(encoding="utf-8"))
numbers = settings["phoneme_id_map"]
if unknown := set(phonemes) - set(numbers):
    sys.exit(f"The voice has no phoneme for: {' '.join(sorted(unknown))}")

# The voice wants ^ at the start, $ at the end, and _ between any two symbols.
ids = np.array([[number for symbol in "_".join(f"^{phonemes}$") for number in numbers[symbol]]], np.int64)
scales = np.array([settings["inference"][name] for name in ("noise_scale", "length_scale", "noise_w")], np.float32)
session = linnet.Session(hf_hub_download(REPOSITORY, VOICE))
(audio,) = session.run({"input": ids, "input_lengths": np.array([ids.size], np.int64), "scales": scales})

rate = settings["audio"]["sample_rate"]
with wave.open(path, "wb") as file:
    file.setnchannels(1)
    file.setsampwidth(2)
    file.setframerate(rate)
    file.writeframes((np.clip(audio, -1, 1) * np.iinfo(np.int16).max).astype(np.int16).tobytes())
print(f"Wrote {audio.size / rate:.1f} s of speech to {path}")
