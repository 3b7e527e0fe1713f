# cython: boundscheck=False, wraparound=False
"""Exact search over int8 vectors, without the GIL.

A row's score is its dot product with the query, times its scale. With `inverse_norm` of each row as the
scales, that is the cosine times the query's length. KERNELS names the loops that this processor can run,
the fastest first, which is the one used unless `kernel` names another.
"""

from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int8_t, int32_t, uint8_t


cdef extern from "search_kernels.h" nogil:
    ctypedef void (*cns_kernel)(const int8_t *, size_t, size_t, const int8_t *, int32_t *) noexcept
    void cns_portable(const int8_t *, size_t, size_t, const int8_t *, int32_t *) noexcept
    cns_kernel cns_find_avx2()
    cns_kernel cns_find_vnni()

cdef enum:
    BLOCK = 256
    # No dot product of this many bytes overflows 32 bits.
    MAX_WIDTH = 65536

cdef cns_kernel LOOPS[3]
LOOPS[0], LOOPS[1], LOOPS[2] = cns_find_vnni(), cns_find_avx2(), cns_portable
cdef tuple NAMES = ("avx512-vnni", "avx2", "portable")
KERNELS = tuple([NAMES[place] for place in range(3) if LOOPS[place] != NULL])
cdef cns_kernel FASTEST = LOOPS[<int>NAMES.index(KERNELS[0])]


cdef cns_kernel prepare(
    const int8_t[:, ::1] rows, const float[::1] scales, const int8_t[::1] query, str kernel
) except NULL:
    if not 0 < query.shape[0] <= MAX_WIDTH:
        raise ValueError(f"a vector holds 1 to {MAX_WIDTH} values, not {query.shape[0]}")
    if rows.shape[1] != query.shape[0]:
        raise ValueError(f"the rows are {rows.shape[1]} wide and the query is {query.shape[0]}")
    if scales.shape[0] != rows.shape[0]:
        raise ValueError(f"there are {rows.shape[0]} rows and {scales.shape[0]} scales")
    if kernel is None:
        return FASTEST
    if kernel not in KERNELS:
        raise ValueError(f"this processor has no kernel {kernel!r}; it has {', '.join(KERNELS)}")
    return LOOPS[<int>NAMES.index(kernel)]


def inverse_norm(bytes vector not None):
    """One over the length of an int8 vector, or 0 if it has none."""
    cdef const int8_t *values = <const int8_t *><const char *>vector
    cdef int32_t square
    if len(vector) > MAX_WIDTH:
        raise ValueError(f"a vector holds 1 to {MAX_WIDTH} values, not {len(vector)}")
    FASTEST(values, 1, len(vector), values, &square)
    return 1 / sqrt(square) if square else 0.0


def scores(
    const int8_t[:, ::1] rows not None,
    const float[::1] scales not None,
    const int8_t[::1] query not None,
    float[::1] out not None,
    str kernel=None,
):
    """Writes each row's score to `out`."""
    cdef cns_kernel loop = prepare(rows, scales, query, kernel)
    cdef int32_t dots[BLOCK]
    cdef Py_ssize_t first = 0, count, i
    if out.shape[0] != rows.shape[0]:
        raise ValueError(f"there are {rows.shape[0]} rows and room for {out.shape[0]} scores")
    with nogil:
        while first < rows.shape[0]:
            count = min(<Py_ssize_t>BLOCK, rows.shape[0] - first)
            loop(&rows[first, 0], count, rows.shape[1], &query[0], dots)
            for i in range(count):
                out[first + i] = dots[i] * scales[first + i]
            first += count


def best_of_groups(
    const int8_t[:, ::1] rows not None,
    const float[::1] scales not None,
    const int8_t[::1] query not None,
    const int32_t[::1] groups not None,
    const uint8_t[::1] wanted not None,
    float[::1] out not None,
    str kernel=None,
):
    """For each group g with `wanted[g]`, sets `out[g]` to the best score of its rows, or to -inf.

    `groups` gives each row's group. The rows of other groups are not read.
    """
    cdef cns_kernel loop = prepare(rows, scales, query, kernel)
    cdef int32_t dots[BLOCK]
    cdef Py_ssize_t first = 0, total = rows.shape[0], end, i
    cdef int32_t group
    cdef float best
    if groups.shape[0] != total or wanted.shape[0] != out.shape[0]:
        raise ValueError("each row needs a group, and each group a place in `wanted` and in `out`")
    with nogil:
        for i in range(out.shape[0]):
            if wanted[i]:
                out[i] = -INFINITY
        while first < total:
            group = groups[first]
            if not 0 <= group < wanted.shape[0]:
                raise ValueError(f"row {first} is in group {group}, and there are {wanted.shape[0]} groups")
            end = first + 1
            while end < total and groups[end] == group and end - first < BLOCK:
                end += 1
            if wanted[group]:
                loop(&rows[first, 0], end - first, rows.shape[1], &query[0], dots)
                best = out[group]
                for i in range(end - first):
                    best = max(best, dots[i] * scales[first + i])
                out[group] = best
            first = end
