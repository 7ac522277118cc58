// The cross-products of sparse rows. The twin is that of the dense kernel.
#include <numeric>

#include "binding.hpp"
#include "compressed.hpp"

namespace {

using Pair = DoubleDouble<double>;

INLINE int64_t row_start(int64_t row) { return row * (row + 1) / 2; }  // in a lower triangle

// The sum of w z z' for z = (1, the row, the targets), scaled. Each thread owns some rows of it,
// which it sums as (high, low) pairs, so that an entry touches one cache line.
void sparse_cross_products(Compressed parts, In<double> targets, std::optional<In<double>> weights,
                           double weight_scale, In<double> origin, In<double> scale, int threads,
                           Out<double> gram) {
    const Matrix matrix(parts);
    const int64_t width = gram.shape(1), responses = targets.shape(1), first = width - responses;
    std::vector<Pair> triangle(row_start(width), Pair{0, 0});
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
                Pair *row = triangle.data() + row_start(at[a]), left = normalized(z[a] * w);
                for (size_t b = 0; b <= a; ++b) row[at[b]] = row[at[b]] + left * z[b];
            }
        }
        return (slice + 1) * run < matrix.count;
    });
    const Planes out = planes(gram);
    for (int64_t i = 0; i < width; ++i)
        for (int64_t j = 0; j <= i; ++j)
            if (Pair sum = triangle[row_start(i) + j]; sum.hi != 0)
                out.set(i * width + j, sum), out.set(j * width + i, sum);
}

// Adds w z[a] z[b] to a lower triangle, for Count entries a from `first` and each b up to a.
template <int Count>
INLINE void add_pairs(double* triangle, const int64_t* at, const double* z, double w, int64_t first) {
    double *rows[Count], left[Count];
    for (int k = 0; k < Count; ++k) rows[k] = triangle + row_start(at[first + k]), left[k] = w * z[first + k];
    auto add = [&](int64_t b, int from) {
        const int64_t column = at[b];
        const double right = z[b];
        for (int k = from; k < Count; ++k) rows[k][column] = mul_add(left[k], right, rows[k][column]);
    };
    for (int64_t b = 0; b < first; ++b) add(b, 0);
    for (int k = 0; k < Count; ++k) add(first + k, k);
}

// `sparse_cross_products`, more quickly: a sum is kept in float64 for at most `run` terms, and
// only then added in double-double. Each thread takes a share of the rows. Here the constant and
// the targets come first, since every row has them and so their sums are moved on most often.
void quick_sparse_cross_products(Compressed parts, In<double> targets, std::optional<In<double>> weights,
                                 double weight_scale, In<double> origin, In<double> scale, int threads,
                                 Out<double> gram, int64_t run) {
    const Matrix matrix(parts);
    const int64_t width = gram.shape(1), responses = targets.shape(1), dense = 1 + responses, p = width - dense;
    std::vector<int64_t> next(threads);
    std::vector<std::vector<double>> sums(threads);
    std::vector<std::vector<Pair>> totals(threads);
    run_slices(threads, [&](int thread, int64_t slice) {
        if (slice == 0) next[thread] = share_of(matrix.starts, matrix.count, thread, threads);
        sums[thread].resize(row_start(width)), totals[thread].resize(row_start(width));
        double* recent = sums[thread].data();
        auto move_on = [&](int64_t rows) {
            for (int64_t k = 0; k < row_start(rows); ++k)
                totals[thread][k] = loose_sum(totals[thread][k], {std::exchange(recent[k], 0.0), 0});
        };
        std::vector<int64_t> counts(p), at(width);
        std::vector<double> z(width, 1.0);
        std::iota(at.begin(), at.end(), 0);
        const int64_t last = share_of(matrix.starts, matrix.count, thread + 1, threads);
        int64_t i = next[thread];
        for (int64_t most = 0; i < last && most < run; ++i) {
            int64_t size = 1;
            for (int64_t j = p; j < p + responses; ++j)
                z[size++] = targets.data()[i * responses + j - p] * scale.data()[j] - origin.data()[j] * scale.data()[j];
            for (int64_t k = matrix.starts[i]; k < matrix.starts[i + 1]; ++k, ++size) {
                const int64_t j = matrix.at[k];
                at[size] = dense + j, z[size] = matrix.values[k] * scale.data()[j];
                most = std::max(most, ++counts[j]);
            }
            const double w = weights ? weights->data()[i] * weight_scale : 1;
            for (; size >= 4; size -= 4) add_pairs<4>(recent, at.data(), z.data(), w, size - 4);
            while (size-- > 0) add_pairs<1>(recent, at.data(), z.data(), w, size);
            if (i % 8 == 0) move_on(dense);
        }
        move_on(width);
        return (next[thread] = i) < last;
    });
    const Planes out = planes(gram);
    auto place = [&](int64_t i) { return i >= dense ? i - responses : i ? p + i : 0; };
    for (const auto& total : totals)
        for (int64_t i = 0; i < width; ++i)
            for (int64_t j = 0; j <= i; ++j) {
                out.add(place(i) * width + place(j), total[row_start(i) + j]);
                out.set(place(j) * width + place(i), out.get(place(i) * width + place(j)));
            }
}

Registration registered([](nb::module_& module) {
    using nb::arg;
    module.def("sparse_cross_products", &sparse_cross_products, arg(), arg(), arg().none(), arg(), arg(),
               arg(), arg(), arg());
    module.def("quick_sparse_cross_products", &quick_sparse_cross_products, arg(), arg(), arg().none(), arg(),
               arg(), arg(), arg(), arg(), arg());
});

}  // namespace
