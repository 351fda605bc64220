import os
from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

__version__: str

class Error(RuntimeError):
    """A bad model or input, or a failed or cancelled run. The session stays usable."""

    code: str
    """The kind of failure: "invalid_argument", "invalid_model", "operand_count", "type", "shape", "attribute",
    "index", "unsupported", "out_of_memory", "io", "device", "cancelled" or "context_full". Later releases may
    add kinds."""

class Quantization:
    """A stored integer q stands for (q - zero_point) * scale."""

    @property
    def scales(self) -> list[float]:
        """One for the tensor, one per index along `axis`, or one per block."""
    @property
    def zero_points(self) -> list[int]: ...
    @property
    def axis(self) -> int: ...
    @property
    def block_size(self) -> int:
        """How many neighbours along `axis` share a scale, or 0."""

class Normalization:
    """Channel c of a picture is (pixel - mean[c]) / deviation[c], with pixels from 0 to 255."""

    @property
    def mean(self) -> list[float]: ...
    @property
    def deviation(self) -> list[float]: ...

class TensorInfo:
    """An input or output, as the source model names, types and lays it out."""

    @property
    def name(self) -> str: ...
    @property
    def dtype(self) -> str:
        """NumPy's spelling, such as "float32"."""
    @property
    def shape(self) -> tuple[int | None, ...] | None:
        """None stands for a size, or a rank, that is not fixed."""
    @property
    def size_names(self) -> tuple[str | None, ...] | None:
        """For each axis, what the model calls its size, such as "batch". Only free sizes have names."""
    @property
    def quantization(self) -> Quantization | None: ...
    @property
    def normalization(self) -> Normalization | None:
        """How the input wants a picture, if the model says."""

class Signature:
    """One of the ways to call a model, with inputs and outputs of its own."""

    @property
    def name(self) -> str: ...
    @property
    def inputs(self) -> list[TensorInfo]: ...
    @property
    def outputs(self) -> list[TensorInfo]: ...

class Model:
    """Immutable. Sessions made from one model share its weights."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        """Reads a TFLite, ONNX or .lnn file. If a large one is rewritten in place, later runs raise Error."""
    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a .lnn file, which loads faster. It never replaces a TFLite or ONNX model, or its own source."""
    @property
    def inputs(self) -> list[TensorInfo]: ...
    @property
    def outputs(self) -> list[TensorInfo]: ...
    @property
    def signatures(self) -> list[str]: ...
    def signature(self, name: str) -> Signature:
        """Describes one of `signatures`."""
    @property
    def metadata(self) -> dict[str, bytes]: ...

class Session:
    """Runs a model. Threads that share a session take turns; to run side by side, give each its own."""

    def __init__(
        self,
        model: Model | str | os.PathLike[str],
        *,
        threads: int = 0,
        backends: Sequence[str] = (),
        fallback: bool = True,
        signature: str = "",
        max_isa: str = "",
        memory_limit: int = 0,
        extra_outputs: Sequence[str] = (),
        cache_dir: str | os.PathLike[str] | None = None,
        precision: str = "fp32",
    ) -> None: ...
    def run(
        self, inputs: dict[str, NDArray[Any]] | list[NDArray[Any]] | tuple[NDArray[Any], ...], /, *, signature: str = ""
    ) -> list[NDArray[Any]]:
        """Takes inputs by name or in the model's order, and returns new arrays in the order of `outputs`.

        Dense inputs are read where they lie, so they must not change during the call. `signature` is one
        of `Model.signatures`, or empty for the session's own; all of them share the session's variables.
        """
    def reset_state(self) -> None:
        """Returns the model's variables, such as an LSTM's state, to their initial values. Random draws go on."""
    def cancel(self) -> None:
        """Makes the run that another thread has in progress raise Error."""
    @property
    def inputs(self) -> list[TensorInfo]: ...
    @property
    def outputs(self) -> list[TensorInfo]: ...
