/* Dot products of int8 rows with one int8 query. Every kernel gives the same integers for any input.
 *
 * The x86 kernels are compiled through target attributes, so one build runs on any processor.
 */
#include <stddef.h>
#include <stdint.h>

typedef void (*cns_kernel)(const int8_t *rows, size_t count, size_t width, const int8_t *query, int32_t *out);

static inline int32_t cns_dot(const int8_t *a, const int8_t *b, size_t width) {
    int32_t sum = 0;
    for (size_t i = 0; i < width; i++) sum += a[i] * b[i];
    return sum;
}

static void cns_portable(const int8_t *rows, size_t count, size_t width, const int8_t *query, int32_t *out) {
    for (size_t row = 0; row < count; row++) out[row] = cns_dot(rows + row * width, query, width);
}

#if defined(__x86_64__) && defined(__GNUC__)
#include <immintrin.h>

/* A large table is read from memory, and the processor's own prefetcher stops at each page's end. */
#define CNS_PREFETCH(at) _mm_prefetch((const char *)((uintptr_t)(at) + 2048), _MM_HINT_T0)
#define CNS_WIDEN(at) _mm256_cvtepi8_epi16(_mm_loadu_si128((const __m128i *)(at)))

/* Widens to 16 bits first: maddubs would save that step, but it saturates. */
__attribute__((target("avx2")))
static void cns_avx2(const int8_t *rows, size_t count, size_t width, const int8_t *query, int32_t *out) {
    const size_t whole = width & ~(size_t)15;
    for (size_t first = 0; first < count; first += 4) {
        /* Four rows share each widened piece of the query. A short last group repeats its last row. */
        const size_t last = count - first < 4 ? count - first - 1 : 3;
        const int8_t *a = rows + first * width, *b = a + (last < 1 ? last : 1) * width;
        const int8_t *c = a + (last < 2 ? last : 2) * width, *d = a + last * width;
        __m256i sa = _mm256_setzero_si256(), sb = sa, sc = sa, sd = sa;
        for (size_t i = 0; i < whole; i += 16) {
            const __m256i q = CNS_WIDEN(query + i);
            CNS_PREFETCH(d + 4 * i);
            sa = _mm256_add_epi32(sa, _mm256_madd_epi16(CNS_WIDEN(a + i), q));
            sb = _mm256_add_epi32(sb, _mm256_madd_epi16(CNS_WIDEN(b + i), q));
            sc = _mm256_add_epi32(sc, _mm256_madd_epi16(CNS_WIDEN(c + i), q));
            sd = _mm256_add_epi32(sd, _mm256_madd_epi16(CNS_WIDEN(d + i), q));
        }
        const __m256i both = _mm256_hadd_epi32(_mm256_hadd_epi32(sa, sb), _mm256_hadd_epi32(sc, sd));
        int32_t sums[4];
        _mm_storeu_si128(
            (__m128i *)sums, _mm_add_epi32(_mm256_castsi256_si128(both), _mm256_extracti128_si256(both, 1)));
        for (size_t k = 0; k <= last; k++)
            out[first + k] = sums[k] + cns_dot(a + k * width + whole, query + whole, width - whole);
    }
}

/* dpbusd multiplies unsigned by signed bytes, so 128 is added to each row and its share taken off again. */
__attribute__((target("avx512f,avx512bw,avx512vnni")))
static void cns_vnni(const int8_t *rows, size_t count, size_t width, const int8_t *query, int32_t *out) {
    const size_t whole = width & ~(size_t)63;
    const __mmask64 tail = ((uint64_t)1 << (width - whole)) - 1;
    const __m512i bias = _mm512_set1_epi8(-128), query_tail = _mm512_maskz_loadu_epi8(tail, query + whole);
    __m512i excess = _mm512_dpbusd_epi32(_mm512_setzero_si512(), bias, query_tail);
    for (size_t i = 0; i < whole; i += 64) excess = _mm512_dpbusd_epi32(excess, bias, _mm512_loadu_si512(query + i));
    const __m512i start = _mm512_sub_epi32(_mm512_setzero_si512(), excess);
    for (size_t row = 0; row < count; row++, rows += width) {
        __m512i sum = start;
        for (size_t i = 0; i < whole; i += 64) {
            CNS_PREFETCH(rows + i);
            sum = _mm512_dpbusd_epi32(
                sum, _mm512_xor_si512(_mm512_loadu_si512(rows + i), bias), _mm512_loadu_si512(query + i));
        }
        if (tail)
            sum = _mm512_dpbusd_epi32(
                sum, _mm512_xor_si512(_mm512_maskz_loadu_epi8(tail, rows + whole), bias), query_tail);
        out[row] = _mm512_reduce_add_epi32(sum);
    }
}

/* Each of these gives NULL unless the processor and the operating system can run the kernel. */
static cns_kernel cns_find_avx2(void) { return __builtin_cpu_supports("avx2") ? cns_avx2 : NULL; }
static cns_kernel cns_find_vnni(void) {
    return __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vnni") ? cns_vnni : NULL;
}
#else
static cns_kernel cns_find_avx2(void) { return NULL; }
static cns_kernel cns_find_vnni(void) { return NULL; }
#endif
