// What the kernels share that solve many small problems, one to each lane of a vector.
#pragma once

#include <cmath>

#include "binding.hpp"

// Call visit(worker, i) for each i below count. Each thread has its own copy of the worker.
template <class Worker, class Visit>
void share_out(int64_t count, int64_t chunk, int threads, const Worker& worker, Visit visit) {
    std::atomic<int64_t> next{0};
    run_slices(threads, [&](int, int64_t) {
        Worker own = worker;
        int64_t first = next.fetch_add(chunk), last = std::min(first + chunk, count);
        for (int64_t i = first; i < last; ++i) visit(own, i);
        return last < count;
    });
}

INLINE Vec magnitude(Vec v) { return v < 0 ? -v : v; }

INLINE Vec larger(Vec a, Vec b) { return a > b ? a : b; }

INLINE Vec root(Vec v) {
#if defined(LINEAL_EIGHT_LANES) || !defined(__AVX2__)
    return gather([&](int k) { return std::sqrt(v[k]); });
#elif defined(__AVX512F__)
    return _mm512_maskz_sqrt_pd(0xff, v);
#else
    return _mm256_sqrt_pd(v);
#endif
}

INLINE bool any(Bits mask) {
    int64_t found = 0;
    for (int k = 0; k < LANES; ++k) found |= mask[k];
    return found;
}

// 1 / a in the chosen lanes, and 0 in the others.
INLINE DoubleDouble<Vec> reciprocal_where(Bits chosen, DoubleDouble<Vec> a) {
    Vec guess = chosen ? 1 / a.hi : Vec{};
    Vec miss = (DoubleDouble<Vec>{splat(1), Vec{}} + -(a * DoubleDouble<Vec>{guess, Vec{}})).hi;
    return {guess, guess * miss};
}
