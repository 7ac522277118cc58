// X'X v for a sparse X. The twin is in lineal/kernels/sparse.py.
#include "binding.hpp"
#include "compressed.hpp"

namespace {

// X'X does not depend on the order of the rows, so rows of like length are stored side by side.
// Their sums then overlap in the processor, and it can foresee where each loop ends.
constexpr int WIDTH = 4;

using Abreast = double __attribute__((vector_size(WIDTH * 8)));

template <class Index>
struct Slot {
    Index at[WIDTH];
    double values[WIDTH];
};

// Calls visit(slots). A slot takes up a row of this float64 array, which starts as zeros. The
// length of that row tells whether the columns are few enough for short indices.
template <class Visit>
void with_slots(const Out<double>& array, Visit visit) {
    if (array.shape(1) * sizeof(double) == sizeof(Slot<uint16_t>))
        visit(reinterpret_cast<Slot<uint16_t>*>(array.data()));
    else
        visit(reinterpret_cast<Slot<int32_t>*>(array.data()));
}

// `places` has WIDTH times each row's first slot, plus its place in that slot. It is used up.
template <class Index>
void interleave_into(Slot<Index>* slots, const Matrix& matrix, bool by_rows, Out<int64_t>& places, int threads) {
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

void interleave(Compressed parts, bool by_rows, Out<int64_t> places, int threads, Out<double> array) {
    with_slots(array, [&](auto* slots) { interleave_into(slots, Matrix(parts), by_rows, places, threads); });
}

// Adds the part of X'X v that comes from one group of rows.
template <class Index>
INLINE void add_group(const Slot<Index>* begin, const Slot<Index>* end, const double* v, double* sums) {
    Abreast fitted{};
    for (const Slot<Index>* slot = begin; slot < end; ++slot)
        fitted += load<Abreast>(slot->values) * Abreast{v[slot->at[0]], v[slot->at[1]], v[slot->at[2]], v[slot->at[3]]};
    for (const Slot<Index>* slot = begin; slot < end; ++slot) {
        // All that the slot holds is read before any sum is written, so that no read waits for a write.
        const Abreast terms = load<Abreast>(slot->values) * fitted;
        double* to[WIDTH];
        for (int w = 0; w < WIDTH; ++w) to[w] = sums + slot->at[w];
        asm volatile("" ::: "memory");
        for (int w = 0; w < WIDTH; ++w) *to[w] += terms[w];
    }
}

// out[thread] becomes that thread's part of X'X v. `starts` has each group of rows' first slot.
void normal_product(In<int64_t> starts, Out<double> array, In<double> vector, Out<double> out) {
    const int threads = out.shape(0);
    const int64_t *first = starts.data(), groups = starts.size() - 1;
    const double* v = vector.data();
    run_slices(threads, [&](int thread, int64_t) {
        double* sums = out.data() + thread * out.shape(1);
        std::fill_n(sums, out.shape(1), 0.0);
        const int64_t last = share_of(first, groups, thread + 1, threads);
        with_slots(array, [&](const auto* slots) {
            for (int64_t group = share_of(first, groups, thread, threads); group < last; ++group)
                add_group(slots + first[group], slots + first[group + 1], v, sums);
        });
        return false;
    });
}

Registration registered([](nb::module_& module) {
    module.def("interleave", &interleave);
    module.def("normal_product", &normal_product);
});

}  // namespace
