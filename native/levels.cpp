// Sums within the levels of absorbed factors, and the graph that their pairs make.
// The twins are in lineal/kernels/levels.py.
#include <numeric>

#include "binding.hpp"

namespace {

// A table has a row for each level, and a multiple of four columns, which are handled together.
typedef double Four __attribute__((vector_size(32), aligned(8)));
constexpr size_t MOST_FACTORS = 20;
constexpr int64_t AHEAD = 24;  // rows by which a level's entry is fetched early

// Each factor's codes and its part of a table. COUNT is their number, or 0 if that is not small.
template <int COUNT>
struct Factors {
    const int32_t* codes[COUNT ? COUNT : MOST_FACTORS];
    double* tables[COUNT ? COUNT : MOST_FACTORS];
    int64_t width;
    int given;

    Factors(const std::vector<In<int32_t>>& all, const std::vector<int64_t>& starts, const double* table,
            int64_t width)
        : width(width), given(all.size()) {
        for (int f = 0; f < count(); ++f)
            codes[f] = all[f].data(), tables[f] = const_cast<double*>(table) + starts[f] * width;
    }
    INLINE int count() const { return COUNT ? COUNT : given; }
    INLINE Four& at(int f, int64_t row, int64_t column) const {
        return *reinterpret_cast<Four*>(tables[f] + codes[f][row] * width + column);
    }
};

template <class Work>
void with_factors(const std::vector<In<int32_t>>& codes, const std::vector<int64_t>& starts,
                  const double* table, int64_t width, Work work) {
    if (codes.size() > MOST_FACTORS) throw nb::value_error("too many factors");
    nb::gil_scoped_release released;
    switch (codes.size()) {
        case 1: return work(Factors<1>(codes, starts, table, width));
        case 2: return work(Factors<2>(codes, starts, table, width));
        case 3: return work(Factors<3>(codes, starts, table, width));
        default: return work(Factors<0>(codes, starts, table, width));
    }
}

// Four columns of a tile, from the one numbered `first`. Past the last, that one stands again.
struct FourColumns {
    double* of[4];

    FourColumns(const double* z, int64_t rows, int64_t columns, int64_t first) {
        for (int j = 0; j < 4; ++j) of[j] = const_cast<double*>(z) + std::min(first + j, columns - 1) * rows;
    }
    INLINE Four get(int64_t i) const { return Four{of[0][i], of[1][i], of[2][i], of[3][i]}; }
    INLINE void set(int64_t i, Four value) const {
        for (int j = 3; j >= 0; --j) of[j][i] = value[j];
    }
};

void add_by_level(In<double> z, std::optional<In<double>> weights, std::vector<In<int32_t>> codes,
                  std::vector<int64_t> starts, Out<double> table) {
    const int64_t k = z.shape(0), n = z.shape(1);
    with_factors(codes, starts, table.data(), table.shape(1), [&](const auto factors) {
        const double* w = weights ? weights->data() : nullptr;
        for (int64_t first = 0; first < k; first += 4) {
            const FourColumns columns(z.data(), n, k, first);
            for (int64_t i = 0; i < n; ++i) {
                const Four value = columns.get(i) * (w ? w[i] : 1.0);
                for (int f = 0; f < factors.count(); ++f) {
                    if (i + AHEAD < n) __builtin_prefetch(&factors.at(f, i + AHEAD, first));
                    factors.at(f, i, first) += value;
                }
            }
        }
    });
}

void subtract_effects(Out<double> z, std::optional<In<double>> lows, std::vector<In<int32_t>> codes,
                      std::vector<int64_t> starts, In<double> table) {
    const int64_t k = z.shape(0), n = z.shape(1);
    with_factors(codes, starts, table.data(), table.shape(1), [&](const auto factors) {
        const bool has_lows = bool(lows);
        for (int64_t first = 0; first < k; first += 4) {
            const FourColumns columns(z.data(), n, k, first), low(has_lows ? lows->data() : z.data(), n, k, first);
            for (int64_t i = 0; i < n; ++i) {
                Four value = columns.get(i), lost = has_lows ? low.get(i) : Four{};
                for (int f = 0; f < factors.count(); ++f) {
                    if (i + AHEAD < n) __builtin_prefetch(&factors.at(f, i + AHEAD, first));
                    const Four effect = factors.at(f, i, first), rest = value - effect;
                    if (has_lows) {
                        const Four part = rest - value;
                        lost += (value - (rest - part)) - (effect + part);
                    }
                    value = rest;
                }
                columns.set(i, value + lost);
            }
        }
    });
}

template <class Weight>
void add_pairs(In<int32_t> rows, std::optional<In<int32_t>> columns, std::optional<In<double>> weights,
               Out<Weight> table) {
    const int32_t *a = rows.data(), *b = columns ? columns->data() : nullptr;
    const int64_t n = rows.size(), width = table.shape(1);
    const double* w = weights ? weights->data() : nullptr;
    Weight* out = table.data();
    nb::gil_scoped_release released;
    for (int64_t i = 0; i < n; ++i) out[a[i] * width + (b ? b[i] : 0)] += w ? Weight(w[i]) : Weight(1);
}

// A counting sort by row, and then each row's repeated columns are added up in place.
template <class Weight>
void list_pairs(In<int32_t> rows, In<int32_t> columns, std::optional<In<double>> weights, int64_t width,
                Out<int32_t> row_starts, Out<int32_t> indices, Out<Weight> values) {
    const int32_t *a = rows.data(), *b = columns.data();
    const int64_t n = rows.size(), height = row_starts.size() - 1;
    const double* w = weights ? weights->data() : nullptr;
    int32_t *starts = row_starts.data(), *at = indices.data();
    Weight* value = values.data();
    nb::gil_scoped_release released;
    for (int64_t i = 0; i < n; ++i) ++starts[a[i] + 1];
    std::partial_sum(starts, starts + height + 1, starts);
    std::vector<int32_t> ends(starts, starts + height), place(width, -1);
    for (int64_t i = 0; i < n; ++i) {
        const int32_t to = ends[a[i]]++;
        at[to] = b[i], value[to] = w ? Weight(w[i]) : Weight(1);
    }
    int32_t count = 0;
    for (int64_t row = 0, k = 0; row < height; ++row) {
        const int32_t begin = starts[row] = count;
        for (; k < ends[row]; ++k) {
            const int32_t column = at[k], fresh = place[column] < begin, to = fresh ? count : place[column];
            value[to] = value[k] + value[to] * Weight(1 - fresh);
            at[to] = column, place[column] = to, count += fresh;
        }
    }
    starts[height] = count;
}

// Calls work with the length as a constant, if it is small, so that a row is read whole before any of
// it is stored. A load after a store to a computed address is slow, since they might be the same.
template <int LENGTH = 10, class Work>
INLINE bool with_short_length(int64_t length, Work work) {
    if (length == LENGTH) return work(std::integral_constant<int, LENGTH>{}), true;
    if constexpr (LENGTH > 2) return with_short_length<LENGTH - 1>(length, work);
    return false;
}

template <class Weight>
void eliminated_product(In<int64_t> row_starts, In<int32_t> indices, In<Weight> values, In<double> inverses,
                        In<double> vectors, Out<double> out) {
    const int64_t *starts = row_starts.data(), height = inverses.size(), width = vectors.shape(1);
    const int32_t* at = indices.data();
    const Weight* b = values.data();
    const double* inverse = inverses.data();
    const int64_t last = starts[height] - 1;
    const int threads = out.shape(0);
    run_slices(threads, [=, &vectors, &out](int thread, int64_t slice) {
        const double* x = vectors.data() + 4 * slice;
        double* sums = out.data() + thread * vectors.size() + 4 * slice;
        for (int64_t i = height * thread / threads, stop = height * (thread + 1) / threads; i < stop; ++i) {
            const int64_t begin = starts[i], end = starts[i + 1];
            if (with_short_length(end - begin, [&](auto length) {
                    int64_t place[length];
                    Four mean{}, own[length], old[length];
                    for (int k = 0; k < length; ++k) {
                        place[k] = at[begin + k] * width;
                        own[k] = *reinterpret_cast<const Four*>(x + place[k]) * double(b[begin + k]);
                        old[k] = *reinterpret_cast<const Four*>(sums + place[k]);
                        mean += own[k];
                    }
                    mean *= inverse[i];
                    for (int k = 0; k < length; ++k) old[k] += own[k] - mean * double(b[begin + k]);
                    for (int k = 0; k < length; ++k) *reinterpret_cast<Four*>(sums + place[k]) = old[k];
                }))
                continue;
            Four mean{};
            for (int64_t k = begin; k < end; ++k) {
                const int64_t later = at[std::min(k + AHEAD, last)] * width;
                __builtin_prefetch(x + later), __builtin_prefetch(sums + later);
                mean += *reinterpret_cast<const Four*>(x + at[k] * width) * double(b[k]);
            }
            mean *= inverse[i];
            for (int64_t k = begin; k < end; ++k)
                *reinterpret_cast<Four*>(sums + at[k] * width) +=
                    (*reinterpret_cast<const Four*>(x + at[k] * width) - mean) * double(b[k]);
        }
        return 4 * (slice + 1) < width;
    });
}

// Union-find. Each column ends as the least of those that rows link it to.
void link_columns(In<int64_t> row_starts, In<int32_t> indices, Out<int32_t> roots) {
    const int64_t* starts = row_starts.data();
    const int32_t* at = indices.data();
    int32_t* parent = roots.data();
    auto find = [&](int32_t j) {
        while (parent[j] != j) j = parent[j] = parent[parent[j]];
        return j;
    };
    nb::gil_scoped_release released;
    std::iota(parent, parent + roots.size(), 0);
    int64_t apart = roots.size();
    for (size_t row = 0; row + 1 < row_starts.size() && apart > 1; ++row)
        for (int64_t k = starts[row] + 1; k < starts[row + 1]; ++k)
            if (int32_t a = find(at[k - 1]), b = find(at[k]); a != b) parent[std::max(a, b)] = std::min(a, b), --apart;
    for (size_t j = 0; j < roots.size(); ++j) parent[j] = parent[parent[j]];
}

void peel(Out<int64_t> level_counts, Out<int64_t> partner_sums) {
    int64_t *counts = level_counts.data(), *sums = partner_sums.data();
    const int64_t width = partner_sums.shape(1);
    nb::gil_scoped_release released;
    std::vector<int64_t> waiting, row(width);
    for (size_t level = 0; level < level_counts.size(); ++level)
        if (counts[level] == 1) waiting.push_back(level);
    while (!waiting.empty()) {
        const int64_t alone = waiting.back();
        waiting.pop_back();
        if (counts[alone] != 1) continue;
        std::copy_n(sums + alone * width, width, row.begin());
        for (int64_t level : row) {
            for (int64_t f = 0; f < width; ++f) sums[level * width + f] -= row[f];
            if (--counts[level] == 1) waiting.push_back(level);
        }
    }
}

template <class Weight>
void bind_weighted(nb::module_& module) {
    using nb::arg;
    module.def("add_pairs", &add_pairs<Weight>, arg(), arg().none(), arg().none(), arg().noconvert());
    module.def("list_pairs", &list_pairs<Weight>, arg(), arg(), arg().none(), arg(), arg(), arg(), arg().noconvert());
    module.def("eliminated_product", &eliminated_product<Weight>, arg(), arg(), arg().noconvert(), arg(), arg(), arg());
}

Registration registered([](nb::module_& module) {
    using nb::arg;
    module.def("add_by_level", &add_by_level, arg(), arg().none(), arg(), arg(), arg().noconvert());
    module.def("subtract_effects", &subtract_effects, arg().noconvert(), arg().none(), arg(), arg(), arg());
    module.def("link_columns", &link_columns);
    module.def("peel", &peel);
    bind_weighted<double>(module);
    bind_weighted<uint32_t>(module);
    bind_weighted<uint8_t>(module);
});

}  // namespace
