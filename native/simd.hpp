// Vectors of doubles as wide as this build's instruction set, and double-double arithmetic on them.
#pragma once

#include <cstdint>
#include <cstring>
#include <utility>
#if defined(__FMA__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#define INLINE inline __attribute__((always_inline))

#if defined(__AVX512F__) || defined(LINEAL_EIGHT_LANES)  // the second tests this width anywhere
constexpr int LANES = 8;
#elif defined(__AVX2__)
constexpr int LANES = 4;
#else
constexpr int LANES = 2;
#endif

#if defined(__FMA__) || defined(__aarch64__)
constexpr bool HAS_FMA = true;
#else
constexpr bool HAS_FMA = false;
#endif

using Vec = double __attribute__((vector_size(LANES * 8)));
using Bits = int64_t __attribute__((vector_size(LANES * 8)));

template <class T = Vec>
INLINE T load(const void* from) {
    T value;
    std::memcpy(&value, from, sizeof value);
    return value;
}

template <class T>
INLINE void store(double* to, T value) {
    std::memcpy(to, &value, sizeof value);
}

template <class T = Vec>
INLINE T splat(double value) {
    return value - T{};
}

// The vector whose lane k is lane_value(k).
template <class F>
INLINE Vec gather(F lane_value) {
    Vec value{};
#pragma GCC unroll 8
    for (int k = 0; k < LANES; ++k) value[k] = lane_value(k);
    return value;
}

// The vector whose lane k is lane Pick::at(k) of a and b, laid end to end.
template <class Pick, int... K>
INLINE Vec shuffled(Vec a, Vec b, std::integer_sequence<int, K...>) {
#if defined(__clang__)
    return __builtin_shufflevector(a, b, Pick::at(K)...);
#else
    return __builtin_shuffle(a, b, Bits{Pick::at(K)...});
#endif
}

template <int First>
struct EveryOther {
    static constexpr int at(int k) { return First + 2 * k; }
};

// Lanes First, First + 2, ... of a, and then those of b.
template <int First>
INLINE Vec every_other(Vec a, Vec b) {
    return shuffled<EveryOther<First>>(a, b, std::make_integer_sequence<int, LANES>{});
}

// Takes turns between a and b, Size lanes at a time: their even blocks, or else their odd ones.
template <int Size, bool Odd>
struct Alternating {
    static constexpr int at(int k) { return (k & Size ? LANES + k - Size : k) + Odd * Size; }
};

// Turns the rows of a square of lanes into its columns, by swapping ever larger blocks across the
// diagonal. Each swap is two instructions.
template <int Size = 1>
INLINE void transpose(Vec* square) {
    constexpr std::make_integer_sequence<int, LANES> lanes;
#pragma GCC unroll 8
    for (int k = 0; k < LANES; ++k) {
        if (k & Size) continue;
        const Vec upper = square[k], lower = square[k + Size];
        square[k] = shuffled<Alternating<Size, false>>(upper, lower, lanes);
        square[k + Size] = shuffled<Alternating<Size, true>>(upper, lower, lanes);
    }
    if constexpr (2 * Size < LANES) transpose<2 * Size>(square);
}

INLINE double sum_lanes(Vec v) {
    double sum = v[0];
    for (int k = 1; k < LANES; ++k) sum += v[k];
    return sum;
}

// a * b + c, with one rounding where the processor can.
INLINE double mul_add(double a, double b, double c) {
    return HAS_FMA ? __builtin_fma(a, b, c) : a * b + c;
}

INLINE Vec mul_add(Vec a, Vec b, Vec c) {
#if defined(LINEAL_EIGHT_LANES)
    return gather([&](int k) { return mul_add(a[k], b[k], c[k]); });
#elif defined(__AVX512F__)
    return _mm512_fmadd_pd(a, b, c);
#elif defined(__AVX2__)
    return _mm256_fmadd_pd(a, b, c);
#elif defined(__FMA__)
    return _mm_fmadd_pd(a, b, c);
#elif defined(__aarch64__)
    return vfmaq_f64(c, a, b);
#else
    return a * b + c;
#endif
}

// The unevaluated sum hi + lo: about 32 digits (Dekker 1971). T is double or Vec.
template <class T>
struct DoubleDouble {
    T hi, lo;
};

template <class T>
INLINE DoubleDouble<T> two_sum(T a, T b) {
    T sum = a + b, part = sum - a;
    return {sum, (a - (sum - part)) + (b - part)};
}

template <class T>
INLINE DoubleDouble<T> two_product(T a, T b) {
    T product = a * b;
    if (HAS_FMA) return {product, mul_add(a, b, -product)};
    T ta = a * 134217729.0, ah = ta - (ta - a), al = a - ah;
    T tb = b * 134217729.0, bh = tb - (tb - b), bl = b - bh;
    return {product, ((ah * bh - product) + ah * bl + al * bh) + al * bl};
}

template <class T>
INLINE DoubleDouble<T> normalized(DoubleDouble<T> a) {
    T sum = a.hi + a.lo;
    return {sum, a.lo - (sum - a.hi)};
}

// Not normalised: a product is nearly always added to something next.
template <class T>
INLINE DoubleDouble<T> operator*(DoubleDouble<T> a, DoubleDouble<T> b) {
    DoubleDouble<T> p = two_product(a.hi, b.hi);
    return {p.hi, mul_add(a.hi, b.lo, mul_add(a.lo, b.hi, p.lo))};
}

// A sum whose low part may drift; good for a short run of terms.
template <class T>
INLINE DoubleDouble<T> loose_sum(DoubleDouble<T> a, DoubleDouble<T> b) {
    DoubleDouble<T> s = two_sum(a.hi, b.hi);
    return {s.hi, a.lo + (s.lo + b.lo)};
}

template <class T>
INLINE DoubleDouble<T> operator+(DoubleDouble<T> a, DoubleDouble<T> b) {
    return normalized(loose_sum(a, b));
}

template <class T>
INLINE DoubleDouble<T> operator-(DoubleDouble<T> a) {
    return {-a.hi, -a.lo};
}

INLINE DoubleDouble<double> reciprocal(DoubleDouble<double> a) {
    double guess = 1 / a.hi;
    DoubleDouble<double> miss = DoubleDouble<double>{1, 0} + -(a * DoubleDouble<double>{guess, 0});
    return normalized(DoubleDouble<double>{guess, guess * miss.hi});
}

// A double-double array, kept as two planes so that both load as vectors.
struct Planes {
    double *hi, *lo;

    Planes operator+(int64_t offset) const { return {hi + offset, lo + offset}; }

    template <class T = double>
    INLINE DoubleDouble<T> get(int64_t i) const {
        return {load<T>(hi + i), load<T>(lo + i)};
    }

    template <class T>
    INLINE void set(int64_t i, DoubleDouble<T> value) const {
        store(hi + i, value.hi);
        store(lo + i, value.lo);
    }

    template <class T>
    INLINE void add(int64_t i, DoubleDouble<T> value) const {
        set(i, get<T>(i) + value);
    }

    // Add a float64 term. The low part may drift, so the sum must be tidied before it is used.
    template <class T>
    INLINE void accumulate(int64_t i, T term) const {
        DoubleDouble<T> old = get<T>(i), next = two_sum(old.hi, term);
        set(i, DoubleDouble<T>{next.hi, next.lo + old.lo});
    }
};
