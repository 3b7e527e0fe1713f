"""Each kernel against numpy."""

import sys
import threading
from pathlib import Path

import numpy as np
import pytest

from cns_bridge._native import search


@pytest.fixture(params=["avx512-vnni", "avx2", "portable"])
def kernel(request):
    if request.param not in search.KERNELS:
        pytest.skip(f"this processor has no {request.param}")
    return request.param


def table(count, width):
    random = np.random.default_rng([count, width])
    rows = random.integers(-128, 128, (count, width), np.int8)
    return rows, random.random(count, np.float32), random.integers(-128, 128, width, np.int8)


def oracle(rows, scales, query):
    return (rows.astype(np.int64) @ query.astype(np.int64)).astype(np.float32) * scales


def scores(rows, scales, query, kernel=None):
    out = np.empty(len(rows), np.float32)
    search.scores(rows, scales, query, out, kernel)
    return out


@pytest.mark.parametrize("width", [1, 15, 16, 17, 63, 64, 65, 384, 2048])
def test_scores_equal_numpys_for_any_shape(kernel, width):
    for count in (0, 1, 2, 3, 4, 5, 255, 256, 257, 1001):
        given = table(count, width)
        assert np.array_equal(scores(*given, kernel), oracle(*given))


@pytest.mark.parametrize("value", [-128, 127])
def test_the_largest_values_neither_saturate_nor_overflow(kernel, value):
    rows = np.repeat(np.array([[-128], [127]], np.int8), 65536, axis=1)
    given = rows, np.ones(2, np.float32), np.full(65536, value, np.int8)
    assert np.array_equal(scores(*given, kernel), oracle(*given))


@pytest.mark.parametrize("run", [1, 7, 300])
def test_each_wanted_group_gets_its_best_score_and_the_rest_are_left(kernel, run):
    rows, scales, query = table(1500, 100)
    groups = (np.arange(1500) // run % 4).astype(np.int32)
    out = np.full(5, 9, np.float32)
    search.best_of_groups(rows, scales, query, groups, np.array([1, 0, 1, 0, 1], bool), out, kernel)
    every = oracle(rows, scales, query)
    assert out.tolist() == [every[groups == 0].max(), 9, every[groups == 2].max(), 9, -np.inf]


def test_the_inverse_norm():
    assert search.inverse_norm(np.array([3, -4], np.int8).tobytes()) == pytest.approx(0.2)
    assert search.inverse_norm(bytes(8)) == search.inverse_norm(b"") == 0


@pytest.mark.skipif(not Path("/proc/cpuinfo").exists(), reason="needs Linux")
def test_the_kernels_follow_the_processor():
    flags = Path("/proc/cpuinfo").read_text().split()
    offered = {"avx512-vnni": "avx512_vnni" in flags, "avx2": "avx2" in flags, "portable": True}
    assert list(search.KERNELS) == [name for name, present in offered.items() if present]


def test_shapes_that_disagree_are_refused():
    rows, scales, query = table(4, 8)
    with pytest.raises(ValueError, match="8 wide and the query is 7"):
        scores(rows, scales, query[:7])
    with pytest.raises(ValueError, match="4 rows and 3 scales"):
        scores(rows, scales[:3], query)
    with pytest.raises(ValueError, match="room for 3"):
        search.scores(rows, scales, query, np.empty(3, np.float32))
    with pytest.raises(ValueError, match="no kernel 'neon'"):
        scores(rows, scales, query, "neon")
    with pytest.raises(ValueError, match="row 2 is in group 5"):
        groups = np.array([0, 0, 5, 0], np.int32)
        search.best_of_groups(rows, scales, query, groups, np.ones(1, bool), np.empty(1, np.float32))


def test_other_threads_run_during_a_search():
    rows, scales, query = table(20_000, 384)
    out = np.empty(len(rows), np.float32)
    go, ran = threading.Event(), []
    other = threading.Thread(target=lambda: go.wait() and ran.append(True))
    other.start()
    usual = sys.getswitchinterval()
    # The interpreter now never takes the GIL from this thread, so only a search can hand it over.
    sys.setswitchinterval(1000)
    try:
        go.set()
        for _ in range(5000):
            if not ran:
                search.scores(rows, scales, query, out)
        assert ran
    finally:
        sys.setswitchinterval(usual)
        other.join()
