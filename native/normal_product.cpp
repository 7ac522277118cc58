// X'X v for a sparse X. The twin is in lineal/kernels/sparse.py.
#include "binding.hpp"
#include "compressed.hpp"

namespace {

// X'X does not depend on the order of the rows, so rows of like length are stored side by side.
// Their sums then overlap in the processor, and it can foresee where each loop ends.
constexpr int WIDTH = 4;

struct Slot {
    int32_t at[WIDTH];
    double values[WIDTH];
};

// A slot takes up a row of this float64 array, which starts as zeros.
Slot* slots_in(const Out<double>& array) { return reinterpret_cast<Slot*>(array.data()); }

// `places` has WIDTH times each row's first slot, plus its place in that slot. It is used up.
void interleave(Compressed parts, bool by_rows, Out<int64_t> places, int threads, Out<double> array) {
    const Matrix matrix(parts);
    Slot* slots = slots_in(array);
    int64_t* next = places.data();
    const int64_t n = places.size(), last = matrix.starts[matrix.count] - 1;
    auto put = [&](int64_t place, int64_t column, double value) {
        slots[place / WIDTH].at[place % WIDTH] = column, slots[place / WIDTH].values[place % WIDTH] = value;
    };
    run_slices(threads, [&](int thread, int64_t) {
        const int64_t from = n * thread / threads, to = n * (thread + 1) / threads;  // its own rows
        for (int64_t i = from; by_rows && i < to; ++i)
            for (int64_t k = matrix.starts[i], place = next[i]; k < matrix.starts[i + 1]; ++k, place += WIDTH)
                put(place, matrix.at[k], matrix.values[k]);
        for (int64_t j = 0; !by_rows && j < matrix.count; ++j) {
            const int32_t *at = matrix.at, *end = at + matrix.starts[j + 1];
            for (int64_t k = std::lower_bound(at + matrix.starts[j], end, from) - at; at + k < end && at[k] < to; ++k) {
                if (int64_t soon = at[std::min(k + AHEAD, last)]; from <= soon && soon < to)
                    __builtin_prefetch(slots + next[soon] / WIDTH);
                put(std::exchange(next[at[k]], next[at[k]] + WIDTH), j, matrix.values[k]);
            }
        }
        return false;
    });
}

// out[thread] becomes that thread's part of X'X v. `starts` has each group of rows' first slot.
void normal_product(In<int64_t> starts, Out<double> array, In<double> vector, Out<double> out) {
    const Slot* slots = slots_in(array);
    const int threads = out.shape(0);
    const int64_t *first = starts.data(), groups = starts.size() - 1;
    const double* v = vector.data();
    run_slices(threads, [&](int thread, int64_t) {
        double* __restrict sums = out.data() + thread * out.shape(1);
        std::fill_n(sums, out.shape(1), 0.0);
        const int64_t last = share_of(first, groups, thread + 1, threads);
        for (int64_t group = share_of(first, groups, thread, threads); group < last; ++group) {
            const Slot *begin = slots + first[group], *end = slots + first[group + 1];
            double fitted[WIDTH] = {};
            for (const Slot* slot = begin; slot < end; ++slot)
                for (int w = 0; w < WIDTH; ++w) fitted[w] = mul_add(slot->values[w], v[slot->at[w]], fitted[w]);
            for (const Slot* slot = begin; slot < end; ++slot)
                for (int w = 0; w < WIDTH; ++w)
                    sums[slot->at[w]] = mul_add(slot->values[w], fitted[w], sums[slot->at[w]]);
        }
        return false;
    });
}

Registration registered([](nb::module_& module) {
    module.def("interleave", &interleave);
    module.def("normal_product", &normal_product);
});

}  // namespace
