// Products with a sparse matrix. The twins are in lineal/kernels/sparse.py.
#include <cmath>

#include "binding.hpp"

namespace {

using Compressed = std::tuple<In<int64_t>, In<int32_t>, In<double>>;  // starts, indices, values

struct Matrix {
    const int64_t* starts;
    const int32_t* at;
    const double* values;
    int64_t count;  // of rows; of columns, if it is stored by columns

    explicit Matrix(const Compressed& parts)
        : starts(std::get<0>(parts).data()), at(std::get<1>(parts).data()),
          values(std::get<2>(parts).data()), count(std::get<0>(parts).size() - 1) {}

    // The first row of a thread's share of the entries.
    int64_t share(int thread, int threads) const {
        if (thread == threads) return count;
        return std::lower_bound(starts, starts + count, starts[count] * thread / threads) - starts;
    }
};

// out has, for each column: its least and greatest entry, the sums of w x and w x x, and a count.
void sparse_column_sums(Compressed parts, bool by_rows, In<double> weights, Out<double> out) {
    const Matrix matrix(parts);
    const double* w = weights.data();
    nb::gil_scoped_release released;
    for (int64_t i = 0; i < matrix.count; ++i)
        for (int64_t k = matrix.starts[i], end = matrix.starts[i + 1]; k < end; ++k) {
            double *cell = out.data() + 5 * (by_rows ? matrix.at[k] : i), x = matrix.values[k];
            double weighted = x * w[by_rows ? i : matrix.at[k]];
            cell[0] = std::min(cell[0], x), cell[1] = std::max(cell[1], x);
            cell[2] += weighted, cell[3] += weighted * x, cell[4] += 1;
        }
}

// out[thread] becomes that thread's part of X'X v.
void normal_product(Compressed parts, In<double> vector, Out<double> out) {
    const Matrix matrix(parts);
    const int threads = out.shape(0);
    const double* v = vector.data();
    run_slices(threads, [&](int thread, int64_t) {
        double* __restrict sums = out.data() + thread * out.shape(1);
        std::fill_n(sums, out.shape(1), 0.0);
        const int64_t last = matrix.share(thread + 1, threads);
        for (int64_t i = matrix.share(thread, threads); i < last; ++i) {
            const int64_t begin = matrix.starts[i], end = matrix.starts[i + 1];
            double even = 0, odd = 0;
            int64_t k = begin;
            for (; k + 1 < end; k += 2) {
                even = mul_add(matrix.values[k], v[matrix.at[k]], even);
                odd = mul_add(matrix.values[k + 1], v[matrix.at[k + 1]], odd);
            }
            if (k < end) even = mul_add(matrix.values[k], v[matrix.at[k]], even);
            const double t = even + odd;
            for (k = begin; k < end; ++k) sums[matrix.at[k]] = mul_add(t, matrix.values[k], sums[matrix.at[k]]);
        }
        return false;
    });
}

// The sum of w z z' for z = (1, the row, the targets), scaled. Each thread owns some rows of it,
// which it sums as (high, low) pairs, so that an entry touches one cache line. Without
// `pairs`, the products among different columns of the matrix are left out.
void sparse_cross_products(Compressed parts, In<double> targets, std::optional<In<double>> weights,
                           double weight_scale, In<double> origin, In<double> scale, bool pairs,
                           int threads, Out<double> gram) {
    using Pair = DoubleDouble<double>;
    const Matrix matrix(parts);
    const int64_t width = gram.shape(1), responses = targets.shape(1), first = width - responses;
    std::vector<Pair> triangle(width * (width + 1) / 2, Pair{0, 0});
    std::vector<int> owners(width);
    for (int64_t j = 0; j < width; ++j) owners[j] = j / 4 % threads;
    const int64_t run = 1 + 200'000 / (1 + matrix.starts[matrix.count] / std::max<int64_t>(matrix.count, 1));
    run_slices(threads, [&](int thread, int64_t slice) {
        std::vector<int64_t> at;
        std::vector<Pair> z;
        for (int64_t i = slice * run; i < std::min(matrix.count, (slice + 1) * run); ++i) {
            at.assign(1, 0), z.assign(1, Pair{1, 0});
            for (int64_t k = matrix.starts[i]; k < matrix.starts[i + 1]; ++k) {
                at.push_back(1 + matrix.at[k]);
                z.push_back({matrix.values[k] * scale.data()[matrix.at[k]], 0});
            }
            for (int64_t j = first; j < width; ++j) {
                double unit = scale.data()[j - 1];
                at.push_back(j);
                z.push_back(two_sum(targets.data()[i * responses + j - first] * unit, -origin.data()[j - 1] * unit));
            }
            const Pair w{weights ? weights->data()[i] * weight_scale : 1, 0};
            for (size_t a = 0; a < at.size(); ++a) {
                if (owners[at[a]] != thread) continue;
                Pair *row = triangle.data() + at[a] * (at[a] + 1) / 2, left = normalized(z[a] * w);
                const size_t from = pairs || at[a] >= first ? 0 : a;
                if (from) row[0] = row[0] + left;
                for (size_t b = from; b <= a; ++b) row[at[b]] = row[at[b]] + left * z[b];
            }
        }
        return (slice + 1) * run < matrix.count;
    });
    const Planes out = planes(gram);
    for (int64_t i = 0; i < width; ++i)
        for (int64_t j = 0; j <= i; ++j)
            if (Pair sum = triangle[i * (i + 1) / 2 + j]; sum.hi != 0)
                out.set(i * width + j, sum), out.set(j * width + i, sum);
}

// Adds the products among different columns to `gram` more quickly: in float64, until some column
// has had `run` entries, and only then in double-double. Each thread takes a share of the rows.
void sparse_pair_products(Compressed parts, std::optional<In<double>> weights, double weight_scale,
                          In<double> scale, int64_t run, int threads, Out<double> gram) {
    const Matrix matrix(parts);
    const int64_t width = gram.shape(1), p = scale.size();
    const Planes out = planes(gram);
    std::vector<int64_t> next(threads);
    for (int thread = 0; thread < threads; ++thread) next[thread] = matrix.share(thread, threads);
    std::vector<std::vector<double>> sums(threads);
    std::vector<std::vector<DoubleDouble<double>>> totals(threads);
    run_slices(threads, [&](int thread, int64_t) {
        sums[thread].resize(p * (p - 1) / 2), totals[thread].resize(p * (p - 1) / 2);
        std::vector<int64_t> counts(p);
        std::vector<double> z(p);
        int64_t i = next[thread], most = 0;
        const int64_t last = matrix.share(thread + 1, threads);
        for (; i < last && most < run; ++i) {
            const int32_t* at = matrix.at + matrix.starts[i];
            const double w = weights ? weights->data()[i] * weight_scale : 1;
            for (int64_t a = 0, m = matrix.starts[i + 1] - matrix.starts[i]; a < m; ++a) {
                z[a] = matrix.values[matrix.starts[i] + a] * scale.data()[at[a]];
                double *row = sums[thread].data() + int64_t(at[a]) * (at[a] - 1) / 2, left = z[a] * w;
#pragma GCC unroll 4
                for (int64_t b = 0; b < a; ++b) row[at[b]] = mul_add(left, z[b], row[at[b]]);
                most = std::max(most, ++counts[at[a]]);
            }
        }
        for (size_t k = 0; k < sums[thread].size(); ++k)
            totals[thread][k] = loose_sum(totals[thread][k], {std::exchange(sums[thread][k], 0.0), 0});
        return (next[thread] = i) < last;
    });
    for (const auto& total : totals)
        for (int64_t i = 1, k = 0; i < p; ++i)
            for (int64_t j = 0; j < i; ++j, ++k) {
                out.add((i + 1) * width + j + 1, total[k]);
                out.set((j + 1) * width + i + 1, out.get((i + 1) * width + j + 1));
            }
}

Registration registered([](nb::module_& module) {
    using nb::arg;
    module.def("sparse_column_sums", &sparse_column_sums);
    module.def("normal_product", &normal_product);
    module.def("sparse_cross_products", &sparse_cross_products, arg(), arg(), arg().none(), arg(), arg(),
               arg(), arg(), arg(), arg());
    module.def("sparse_pair_products", &sparse_pair_products, arg(), arg().none(), arg(), arg(), arg(), arg(), arg());
});

}  // namespace
