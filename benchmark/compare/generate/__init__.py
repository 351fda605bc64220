"""Makes the full-size models that the comparison and the whole-model tests run.

This package needs PyTorch and the exporters, so it runs in an environment apart from the peers'.
"""
