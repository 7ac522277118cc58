// The passes of the iterative solvers. A row is (1, dense entries, target, sparse entries).
#include <cmath>

#include "columns.hpp"
#include "vectors.hpp"

namespace {

using Stored = std::tuple<In<int64_t>, AnyArray, AnyArray>;  // CSR: starts, columns, values
using Parts = std::tuple<AnyArray, In<double>, std::optional<Stored>, std::optional<In<double>>>;
using Scaling = std::tuple<In<double>, In<double>, double>;  // shift, scale, the weights' scale

struct Chunk {
    Column dense;
    int64_t count, width, step, head;  // head: the entries before the sparse ones
    const double *target, *weights = nullptr, *shift, *scale;
    double weight_scale;
    const int64_t* starts = nullptr;
    const void *columns = nullptr, *values = nullptr;
    bool long_columns = false, single_values = false, packed;

    Chunk(const Parts& parts, const Scaling& scaling) {
        const auto& [matrix, y, sparse, w] = parts;
        int64_t item = matrix.itemsize();
        dense = {static_cast<const char*>(matrix.data()), matrix.stride(0) * item, matrix.dtype()};
        count = y.size(), width = matrix.shape(1), step = matrix.stride(1) * item, head = width + 2;
        packed = matrix.dtype() == nb::dtype<double>() && step == 8;
        target = y.data(), weight_scale = std::get<2>(scaling);
        shift = std::get<0>(scaling).data(), scale = std::get<1>(scaling).data();
        if (w) weights = w->data();
        if (!sparse) return;
        const auto& [s, c, v] = *sparse;
        starts = s.data(), columns = c.data(), values = v.data();
        long_columns = c.itemsize() == 8, single_values = v.itemsize() == 4;
    }

    INLINE double weight(int64_t i) const { return (weights ? weights[i] : 1) * weight_scale; }

    // Row i up to its sparse entries, with each value passed through change(j, value).
    template <class Change>
    INLINE void read(int64_t i, double* __restrict row, Change change) const {
        const char* from = dense.data + i * dense.stride;
        row[0] = 1, row[width + 1] = change(width + 1, target[i]);
        if (packed) {
            for (int64_t j = 0; j < width; ++j) row[j + 1] = change(j + 1, load<double>(from + 8 * j));
        } else if (width) {
            with_type(dense, [&](auto type) {
                for (int64_t j = 0; j < width; ++j)
                    row[j + 1] = change(j + 1, load<decltype(type)>(from + step * j));
            });
        }
    }

    INLINE void read(int64_t i, double* __restrict row) const {
        read(i, row, [&](int64_t j, double x) { return (x - shift[j]) * scale[j]; });
    }

    INLINE void prefetch(int64_t i) const {
        __builtin_prefetch(target + i);
        if (weights) __builtin_prefetch(weights + i);
        for (int64_t at = 0; packed && at < 8 * width + 56; at += 64)
            __builtin_prefetch(dense.data + i * dense.stride + at, 0, 2);
    }

    // Call visit(j, value) for each sparse entry of row i, unscaled.
    template <class Visit>
    INLINE void entries(int64_t i, Visit visit) const {
        if (!starts) return;
        auto run = [&](auto* at, auto* value) {
            for (int64_t k = starts[i], end = starts[i + 1]; k < end; ++k) visit(head + at[k], value[k]);
        };
        auto typed = [&](auto* at) {
            single_values ? run(at, (const float*)values) : run(at, (const double*)values);
        };
        long_columns ? typed((const int64_t*)columns) : typed((const int32_t*)columns);
    }
};

// Give each thread a share of the rows: visit(thread, first, last, scratch row).
template <class Visit>
void share_rows(const Chunk& chunk, int threads, Visit visit) {
    int64_t run = 1 + 4'000'000 / (chunk.head + (chunk.starts ? 64 : 0));
    run_slices(threads, [&](int thread, int64_t slice) {
        int64_t end = chunk.count * (thread + 1) / threads;
        int64_t first = chunk.count * thread / threads + slice * run;
        std::vector<double> row(chunk.head + 16);
        visit(thread, first, std::min(first + run, end), row.data());
        return first + run < end;
    });
}

// out[thread] has, for the dense entries, the planes: least, greatest, sum, sum of squares.
// For each sparse column it has those four side by side, then the number of entries.
void column_sums(Parts parts, Scaling scaling, Out<double> dense, Out<double> sparse) {
    const Chunk chunk(parts, scaling);
    const int64_t head = chunk.head, columns = sparse.shape(1);
    share_rows(chunk, dense.shape(0), [&](int thread, int64_t first, int64_t last, double* row) {
        double* shared = dense.data() + thread * 4 * head;
        std::vector<double> own(shared, shared + 4 * head);
        double *low = own.data(), *high = low + head, *sum = high + head, *squares = sum + head;
        double* cells = sparse.data() + thread * 5 * columns;
        for (int64_t i = first; i < last; ++i) {
            double w = chunk.weight(i);
            if (head > 8 && i + 4 < last) chunk.prefetch(i + 4);
            chunk.read(i, row, [](int64_t, double x) { return x; });
#ifndef __clang__
#pragma GCC ivdep
#endif
            for (int64_t j = 0; j < head; ++j) {
                double x = row[j], z = (x - chunk.shift[j]) * chunk.scale[j];
                low[j] = x < low[j] ? x : low[j], high[j] = x > high[j] ? x : high[j];
                sum[j] += w * z, squares[j] += w * z * z;
            }
            chunk.entries(i, [&](int64_t j, double x) {
                double *cell = cells + 5 * (j - head), z = x * chunk.scale[j];
                cell[0] = std::min(cell[0], x), cell[1] = std::max(cell[1], x);
                cell[2] += w * z, cell[3] += w * z * z, cell[4] += 1;
            });
        }
        std::copy(own.begin(), own.end(), shared);
    });
}

// out[thread] gains the sum of sqrt(w) t row, and last of t t, where t = sqrt(w) row.v + keep u.
// The sparse entries are not scaled here: the caller scales v and the sums. Each sum is followed by
// a copy of its entry of v, so that a sparse entry touches one cache line and not two.
void sweep_rows(Parts parts, Scaling scaling, In<double> vector, double keep,
                std::optional<Out<double>> carried, Out<double> out) {
    const Chunk chunk(parts, scaling);
    const double* v = vector.data();
    double* u = carried ? carried->data() : nullptr;
    share_rows(chunk, out.shape(0), [&](int thread, int64_t first, int64_t last, double* row) {
        double *sums = out.data() + thread * 2 * out.shape(1), squares = 0;
        const double even_root = std::sqrt(chunk.weight_scale);
        std::vector<double> own(chunk.head + 16);
        for (int64_t i = first; i < last; ++i) {
            if (chunk.head > 8 && i + 4 < last) chunk.prefetch(i + 4);
            // With no dense columns, loops over a row of two would cost as much as its entries.
            double y = (chunk.target[i] - chunk.shift[1]) * chunk.scale[1], t = v[0] + y * v[1];
            if (chunk.width) chunk.read(i, row), t = dot(row, v, chunk.head);
            double root = chunk.weights ? std::sqrt(chunk.weight(i)) : even_root;
            chunk.entries(i, [&](int64_t j, double x) { t += x * sums[2 * j + 1]; });
            t *= root;
            if (u) t = u[i] = t + keep * u[i];
            squares += t * t, t *= root;
            if (chunk.width) add_times(own.data(), t, row, chunk.head);
            else own[0] += t, own[1] += t * y;
            chunk.entries(i, [&](int64_t j, double x) { sums[2 * j] += t * x; });
        }
        for (int64_t j = 0; j < chunk.head; ++j) sums[2 * j] += own[j];
        sums[2 * vector.size()] += squares;
    });
}

// Steps of stochastic descent over the rows in `order`; lag gains each move times its step's number.
void descend_rows(Parts parts, Scaling scaling, In<int64_t> order, int64_t batch, double rate,
                  bool damped, double constant, int64_t step,
                  std::optional<In<double>> decay, Out<double> coef, Out<double> lag) {
    const Chunk chunk(parts, scaling);
    const int64_t count = order.size(), head = chunk.head, *at = order.data();
    double *b = coef.data(), *lags = lag.data();
    std::vector<double> buffer(head), moves(std::min(batch, count));
    double* row = buffer.data();
    int64_t first = 0;
    run_slices(1, [&](int, int64_t) {
        for (int64_t stop = first + 1 + 4'000'000 / (head + 64); first < std::min(stop, count); ++step) {
            int64_t size = std::min(batch, count - first);
            for (int64_t k = 0; k < size; ++k) {
                int64_t i = at[first + k];
                if (first + k + 6 < count) chunk.prefetch(at[first + k + 6]);
                chunk.read(i, row);
                double residual = row[head - 1], gain = rate * chunk.weight(i) / size;
                row[0] = constant, row[head - 1] = 0;
                residual -= dot(row, b, head);
                double length = damped ? dot(row, row, head) : 0;
                chunk.entries(i, [&](int64_t j, double x) {
                    x *= chunk.scale[j];
                    residual -= x * b[j], length += x * x;
                });
                moves[k] = residual * (damped ? gain / (1 + gain * length) : gain);
            }
            for (int64_t k = 0; k < size; ++k) {
                int64_t i = at[first + k];
                if (size > 1) chunk.read(i, row), row[0] = constant, row[head - 1] = 0;
                double move = moves[k], late = move * step;
                add_times(b, move, row, head);
                add_times(lags, late, row, head);
                chunk.entries(i, [&](int64_t j, double x) {
                    x *= chunk.scale[j];
                    b[j] += move * x, lags[j] += late * x;
                });
            }
            if (decay) {
                auto shrink = [&](int64_t j, double share) {
                    double part = rate * share * decay->data()[j];
                    double move = -b[j] * (damped ? part / (1 + part) : part);
                    b[j] += move, lags[j] += move * step;
                };
                for (int64_t j = 0; j < head; ++j) shrink(j, 1);
                for (int64_t k = 0; k < size; ++k)
                    chunk.entries(at[first + k], [&](int64_t j, double) { shrink(j, 1.0 / size); });
            }
            first += size;
        }
        return first < count;
    });
}

Registration registered([](nb::module_& module) {
    using nb::arg;
    module.def("column_sums", &column_sums);
    module.def("sweep_rows", &sweep_rows, arg(), arg(), arg(), arg(), arg().none(), arg());
    module.def("descend_rows", &descend_rows, arg(), arg(), arg(), arg(), arg(), arg(), arg(), arg(),
               arg().none(), arg(), arg());
});

}  // namespace
