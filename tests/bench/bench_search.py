"""Exact top-1 over vectors of 384, against numpy in float32 and SimSIMD in int8, one thread each."""

import json
import os
import subprocess
import sys
from functools import partial

from tests.bench.harness import in_turns

SIZES = (10_000, 100_000)


def measure(size):
    import numpy as np
    import simsimd

    from cns_bridge._native import search

    floats = np.random.default_rng(0).standard_normal((size, 384), np.float32)
    floats /= np.linalg.norm(floats, axis=1, keepdims=True)
    rows = np.rint(floats * (127 / np.abs(floats).max(axis=1, keepdims=True))).astype(np.int8)
    scales = np.array([search.inverse_norm(row.tobytes()) for row in rows], np.float32)
    sought, out = size // 3, np.empty(size, np.float32)

    def ours(kernel):
        search.scores(rows, scales, rows[sought], out, kernel)
        return out.argmax()

    actions = {
        "numpy": lambda: (floats @ floats[sought]).argmax(),
        "SimSIMD int8": lambda: np.asarray(
            simsimd.cdist(rows[sought][None], rows, "cosine", threads=1)
        ).argmin(),
        **{kernel: partial(ours, kernel) for kernel in search.KERNELS},
    }
    assert all(action() == sought for action in actions.values())
    return search.KERNELS[0], dict(zip(actions, in_turns(list(actions.values()), 5, 20), strict=True))


def run(report, options):
    # BLAS reads its number of threads when numpy is first imported, hence a new process.
    alone = os.environ | dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"), "1")
    for size in SIZES:
        chosen, seconds = json.loads(
            subprocess.check_output([sys.executable, "-m", __name__, str(size)], env=alone)
        )
        for name, taken in seconds.items():
            report.figure(f"{size:,} vectors, {name}", taken * 1e3, "ms")
        report.figure(
            f"{size:,} vectors, speed against SimSIMD", seconds["SimSIMD int8"] / seconds[chosen], "x"
        )
        report.target(
            f"{size:,} vectors, speed against numpy", seconds["numpy"] / seconds[chosen], at_least=2
        )


if __name__ == "__main__":
    print(json.dumps(measure(int(sys.argv[1]))))
