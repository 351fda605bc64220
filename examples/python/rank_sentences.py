"""Ranks sentences by their similarity to a query, with the MiniLM embedding model from Hugging Face.

Needs `pip install huggingface-hub "tokenizers>=1"`. Usage: python rank_sentences.py [QUERY SENTENCE...]
"""

import sys

import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import Padding, Tokenizer

import linnet

MODEL = "Xenova/all-MiniLM-L6-v2"
EXAMPLE = [
    "Which songbird did people keep as a pet?",
    "The train to Leeds leaves at nine.",
    "Linnets were once caged for their melodious voices.",
    "Whisk the eggs with a pinch of salt.",
    "A heron stood in the shallows.",
]

query, *sentences = sys.argv[1:] or EXAMPLE
session = linnet.Session(hf_hub_download(MODEL, "onnx/model.onnx"))
tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json")).compile()

# Padding goes only to the longest sentence, because the session plans for any length.
encodings = tokenizer.encode_batch([query, *sentences], padding=Padding())
words = np.array([encoding.ids for encoding in encodings], np.int64)
mask = np.array([encoding.attention_mask for encoding in encodings], np.int64)
(states,) = session.run({"input_ids": words, "attention_mask": mask, "token_type_ids": np.zeros_like(words)})

# A sentence's embedding is the direction of the sum of its words' states.
embeddings = (states * mask[..., None]).sum(axis=1)
embeddings /= np.linalg.norm(embeddings, axis=1, keepdims=True)
for score, sentence in sorted(zip(embeddings[1:] @ embeddings[0], sentences, strict=True), reverse=True):
    print(f"{score:6.3f}  {sentence}")
