"""Generates text with language models.

reply = linnet.text.Generator("model.gguf").chat([{"role": "user", "content": "Why is the sky blue?"}])
"""

from linnet._core import Generator, LanguageModel, Reply, Tokenizer

__all__ = ["Generator", "LanguageModel", "Reply", "Tokenizer"]
