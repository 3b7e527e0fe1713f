import numpy as np
from numpy.typing import NDArray

KERNELS: tuple[str, ...]

def inverse_norm(vector: bytes) -> float: ...
def scores(
    rows: NDArray[np.int8],
    scales: NDArray[np.float32],
    query: NDArray[np.int8],
    out: NDArray[np.float32],
    kernel: str | None = None,
) -> None: ...
def best_of_groups(
    rows: NDArray[np.int8],
    scales: NDArray[np.float32],
    query: NDArray[np.int8],
    groups: NDArray[np.int32],
    wanted: NDArray[np.bool_],
    out: NDArray[np.float32],
    kernel: str | None = None,
) -> None: ...
