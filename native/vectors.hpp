// Sums and updates of plain arrays.
#pragma once

#include "simd.hpp"

INLINE double dot(const double* a, const double* b, int64_t size) {
    Vec even{}, odd{};
    int64_t j = 0;
    for (; j + 2 * LANES <= size; j += 2 * LANES) {
        even = mul_add(load(a + j), load(b + j), even);
        odd = mul_add(load(a + j + LANES), load(b + j + LANES), odd);
    }
    double sum = sum_lanes(even + odd);
    for (; j < size; ++j) sum = mul_add(a[j], b[j], sum);
    return sum;
}

INLINE void add_times(double* __restrict to, double factor, const double* from, int64_t size) {
    for (int64_t j = 0; j < size; ++j) to[j] = mul_add(factor, from[j], to[j]);
}
