"""Compares Linnet with llama.cpp on language models. The tests write their models with these modules too."""
