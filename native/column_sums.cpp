// Each column's range and first two moments. The twin is in lineal/kernels/column_sums.py.
#include "binding.hpp"
#include "compressed.hpp"

namespace {

// A column's least and greatest value, and its sums of w x and w x x. NaN is outside any range.
template <class T>
INLINE void take_in(T x, T w, T& low, T& high, T& sum, T& squares) {
    low = x < low ? x : low, high = x > high ? x : high;
    sum += w * x, squares += w * x * x;
}

// out has a row for each column: those four, and a count of its entries.
void sparse_column_sums(Compressed parts, bool by_rows, In<double> weights, Out<double> out) {
    const Matrix matrix(parts);
    const double* w = weights.data();
    const int64_t last = matrix.starts[matrix.count] - 1;
    const bool is_large = by_rows && out.shape(0) > 10'000;  // for the cache
    nb::gil_scoped_release released;
    for (int64_t i = 0; i < matrix.count; ++i)
        for (int64_t k = matrix.starts[i], end = matrix.starts[i + 1]; k < end; ++k) {
            if (is_large) __builtin_prefetch(out.data() + 5 * int64_t(matrix.at[std::min(k + AHEAD, last)]) + 2);
            double* cell = out.data() + 5 * (by_rows ? matrix.at[k] : i);
            take_in(matrix.values[k], w[by_rows ? i : matrix.at[k]], cell[0], cell[1], cell[2], cell[3]);
            cell[4] += 1;
        }
}

// Takes `count` rows into the sums of the columns from j, as many of them as a T holds.
template <class T>
INLINE void take_in_rows(const double* x, const double* w, int64_t count, int64_t p, int64_t j, double* out) {
    T low = load<T>(out + j), high = load<T>(out + p + j), sum{}, squares{};
    for (int64_t i = 0; i < count; ++i) take_in(load<T>(x + i * p + j), splat<T>(w[i]), low, high, sum, squares);
    store(out + j, low), store(out + 2 * p + j, load<T>(out + 2 * p + j) + sum);
    store(out + p + j, high), store(out + 3 * p + j, load<T>(out + 3 * p + j) + squares);
}

// out has a row for each of the four. `values` is X, or without `by_rows` its transpose.
void dense_column_sums(In<double> values, bool by_rows, In<double> weights, Out<double> out) {
    constexpr int64_t STREAMS = 8;  // rows that are read at once
    const int64_t n = weights.size(), p = out.shape(1);
    const double *x = values.data(), *w = weights.data();
    double *low = out.data(), *high = low + p, *sum = high + p, *squares = sum + p;
    nb::gil_scoped_release released;
    for (int64_t i = 0; by_rows && i < n; i += STREAMS) {
        int64_t j = 0, count = std::min(STREAMS, n - i);
        for (; j + LANES <= p; j += LANES) take_in_rows<Vec>(x + i * p, w + i, count, p, j, out.data());
        for (; j < p; ++j) take_in_rows<double>(x + i * p, w + i, count, p, j, out.data());
    }
    for (int64_t j = 0; !by_rows && j < p; ++j, x += n) {
        Vec lows = splat(low[j]), highs = splat(high[j]), sums{}, squared{};
        int64_t i = 0;
        for (; i + LANES <= n; i += LANES) take_in(load(x + i), load(w + i), lows, highs, sums, squared);
        for (int k = 0; k < LANES; ++k) low[j] = std::min(low[j], lows[k]), high[j] = std::max(high[j], highs[k]);
        sum[j] = sum_lanes(sums), squares[j] = sum_lanes(squared);
        for (; i < n; ++i) take_in(x[i], w[i], low[j], high[j], sum[j], squares[j]);
    }
}

Registration registered([](nb::module_& module) {
    module.def("sparse_column_sums", &sparse_column_sums);
    module.def("dense_column_sums", &dense_column_sums);
});

}  // namespace
