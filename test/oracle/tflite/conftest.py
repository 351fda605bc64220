import pytest


@pytest.fixture
def model_file(tmp_path):
    """model_file(model) writes a Model, or bytes, and gives the path."""

    def write(model):
        path = tmp_path / "model.tflite"
        path.write_bytes(model if isinstance(model, bytes) else model.bytes())
        return path

    return write
