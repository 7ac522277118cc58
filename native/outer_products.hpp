// The cross-products of a wide tile, as a sum of outer products of its rows (Goto and van de Geijn
// 2008). Dot products would draw more from the second-level cache than some processors can supply.
#pragma once

#include <algorithm>

#include "simd.hpp"

// They were measured to gain on Intel's AVX-512 from about 256 columns, and to lose on fewer columns
// or lanes. They have not been measured on AMD's.
inline bool outer_products_pay([[maybe_unused]] int width) {
#if defined(LINEAL_EIGHT_LANES)
    return width >= 256;
#elif defined(__AVX512F__)
    return width >= 256 && __builtin_cpu_is("intel");
#else
    return false;
#endif
}

// A tile holds columns that are Stride apart, padded with zeros to whole vectors both ways. Run is
// the most terms that one float64 sum may take.
template <int Stride, int Run>
class OuterProducts {
    static constexpr int ALONG = 3;  // ALONG vectors by ACROSS columns stay in registers
    static constexpr int ACROSS = LANES;
    static constexpr int PANEL = 192;  // columns that stay in the second-level cache

    double* turned;  // a panel of the left tile, as rows of LANES columns
    const double* right;
    Planes sums;
    int padded, length;

    void turn(const double* columns, double* to) const {
        for (int r = 0; r < length; r += LANES) {
            Vec square[LANES];
#pragma GCC unroll 8
            for (int k = 0; k < LANES; ++k) square[k] = load(columns + k * Stride + r);
            transpose(square);
#pragma GCC unroll 8
            for (int k = 0; k < LANES; ++k) store(to + (r + k) * LANES, square[k]);
        }
    }

    // The products of Along vectors of left columns from i, which are at `a`, with ACROSS right
    // columns from j.
    template <int Along>
    __attribute__((noinline)) void add_block(const double* a, int i, int j) const {
        const double* b = right + j * Stride;
        const Planes to = sums + (int64_t(j) * padded + i);
        Vec total[ACROSS][Along] = {};
        for (int first = 0; first < length; first += Run) {
            // Each run fetches one line of the sums, and its share of the next right columns.
            for (int u = 0, at = first / Run % ACROSS * padded; u < Along; ++u) {
                __builtin_prefetch(to.hi + at + u * LANES, 1, 2);
                __builtin_prefetch(to.lo + at + u * LANES, 1, 2);
            }
            Vec sum[ACROSS][Along] = {};
#pragma GCC unroll 2
            for (int r = first, end = std::min(first + Run, length); r < end; ++r) {
                __builtin_prefetch(b + ACROSS * Stride + r * ACROSS, 0, 2);
                Vec left[Along];
#pragma GCC unroll 3
                for (int u = 0; u < Along; ++u) {
                    left[u] = load(a + (u * Stride + r) * LANES);
                    __builtin_prefetch(a + (u * Stride + r + 6) * LANES);
                }
#pragma GCC unroll 8
                for (int v = 0; v < ACROSS; ++v) {
                    Vec factor = splat(b[v * Stride + r]);
#pragma GCC unroll 3
                    for (int u = 0; u < Along; ++u) sum[v][u] = mul_add(left[u], factor, sum[v][u]);
                }
            }
#pragma GCC unroll 8
            for (int v = 0; v < ACROSS; ++v)
#pragma GCC unroll 3
                for (int u = 0; u < Along; ++u) total[v][u] += sum[v][u];
        }
        for (int v = 0; v < ACROSS; ++v)
            for (int u = 0; u < Along; ++u) to.accumulate(v * padded + u * LANES, total[v][u]);
    }

   public:
    static constexpr int SCRATCH = PANEL * Stride;

    // About how many blocks a tile has.
    static int blocks(int padded) { return padded * padded / (2 * ALONG * LANES * ACROSS); }

    OuterProducts(double* scratch, const double* right, Planes sums, int padded, int length)
        : turned(scratch), right(right), sums(sums), padded(padded), length(length) {}

    // Add left[i] . right[j] to sums[j, i] for every i >= j, and call between() after each block.
    template <class Between>
    void add(const double* left, Between between) const {
        for (int panel = 0; panel < padded; panel += PANEL) {
            int end = std::min(panel + PANEL, padded);
            for (int i = panel; i < end; i += LANES) turn(left + i * Stride, turned + (i - panel) * Stride);
            for (int j = 0; j < end; j += ACROSS)
                for (int i = std::max(panel, j); i < end; between()) {
                    const double* a = turned + (i - panel) * Stride;
                    int vectors = (end - i) / LANES;
                    if (vectors == 1)
                        add_block<1>(a, i, j), i += LANES;
                    else if (vectors == 2 || vectors == 4)
                        add_block<2>(a, i, j), i += 2 * LANES;
                    else
                        add_block<ALONG>(a, i, j), i += ALONG * LANES;
                }
        }
    }
};
