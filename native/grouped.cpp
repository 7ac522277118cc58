// Many small regressions at once, in double-double. The twins are runs.py, group_sums.py and
// group_solve.py in lineal/kernels.
#include <utility>

#include "columns.hpp"
#include "lanes.hpp"

namespace {

constexpr int TILE = 16 * LANES;
constexpr int AHEAD = 128;  // rows that are fetched early

void counting_sort(In<int32_t> codes, Out<int64_t> bounds, Out<int64_t> places) {
    nb::gil_scoped_release released;
    const int32_t* code = codes.data();
    int64_t n = codes.size(), *next = bounds.data() + 1, *place = places.data();
    for (int64_t i = 0; i < n; ++i) ++next[code[i]];
    for (int64_t c = 0, start = 0; c + 1 < int64_t(bounds.size()); ++c)
        start += std::exchange(next[c], start);
    for (int64_t i = 0; i < n; ++i) place[i] = next[code[i]]++;
}

INLINE double value_at(const Column& column, int64_t row) {
    double value;
    with_type(column, [&](auto item) { value = load<decltype(item)>(column.data + row * column.stride); });
    return value;
}

// Call use(r, values) for each vector of n rows, the last made whole with `filler`. The column has
// `length` rows.
template <class Use>
INLINE void read(const Column& column, int64_t length, int64_t first, int64_t n, double filler, Use use) {
    const Vec lane = gather([](int k) { return k; });
    const int64_t stride = column.stride;
    const char* from = column.data + first * stride;
    with_type(column, [&](auto item) {
        using T = decltype(item);
        auto each = [&](auto values) {
            for (int64_t r = 0; r < n; r += LANES) use(r, lane < double(n - r) ? values(r) : splat(filler));
        };
        if (std::is_same_v<T, double> && stride == sizeof(T) && first + n + LANES <= length)
            each([&](int64_t r) {
                __builtin_prefetch(from + (r + AHEAD) * sizeof(T));
                return load(from + r * sizeof(T));
            });
        else
            each([&](int64_t r) {
                return gather([&](int k) { return double(load<T>(from + std::min(r + k, n - 1) * stride)); });
            });
    });
}

// The least lane of `least`, and the greatest of `most`.
INLINE std::pair<double, double> extremes(Vec least, Vec most) {
    Vec a = -least, b = most;
    for (int k = 1; k < LANES; k *= 2) {
        Vec even = every_other<0>(a, b), odd = every_other<1>(a, b);
        a = b = even > odd ? even : odd;
    }
    return {-a[0], double(a[1])};
}

// Lane l is the sum of the lanes of parts[l].
template <int Count = LANES>
INLINE DoubleDouble<Vec> sum_each(const DoubleDouble<Vec>* parts) {
    if constexpr (Count == 1) {
        return *parts;
    } else {
        DoubleDouble<Vec> a = sum_each<Count / 2>(parts), b = sum_each<Count / 2>(parts + Count / 2);
        return loose_sum<Vec>({every_other<0>(a.hi, b.hi), every_other<0>(a.lo, b.lo)},
                              {every_other<1>(a.hi, b.hi), every_other<1>(a.lo, b.lo)});
    }
}

// The power of two that brings x - origin near 1.
INLINE double scale_for(double origin, double low, double high) {
    double half = origin * 0.5, reach = std::max(high * 0.5 - half, half - low * 0.5);
    if (reach == 0) reach = half == 0 ? 0.5 : std::abs(half);
    int64_t bits = load<int64_t>(&(reach = std::max(reach, 0x1p-1001))) & 0x7ff0000000000000;
    return 0.5 / load<double>(&bits);
}

void add_runs(std::vector<AnyArray> arrays, std::optional<In<double>> weights,
              In<int64_t> groups, In<int64_t> starts, In<int64_t> ends,
              In<int64_t> anchors, In<int32_t> products, int64_t chunk, int threads, Out<double> frames,
              Out<double> sums) {
    const std::vector<Column> columns = columns_of(arrays);
    const int64_t count = columns.size(), width = 1 + count + products.shape(0), entries = sums.shape(2);
    const int64_t runs = groups.size(), length = arrays[0].shape(0);
    const int32_t* pair = products.data() - 2 * (1 + count);
    const Vec lane = gather([](int k) { return k; });
    struct Scratch {
        std::vector<Vec> memory;
        std::vector<double> ratio;
        std::vector<DoubleDouble<Vec>> parts;
    } scratch;
    scratch.memory.resize(4 * width * TILE / LANES), scratch.ratio.resize(width, 1);
    scratch.parts.resize(entries + LANES);

    share_out(runs, chunk, threads, scratch, [&](Scratch& own, int64_t run) {
        const int64_t group = groups.data()[run], end = ends.data()[run];
        const int64_t soon = groups.data()[std::min(run + 2, runs - 1)];
        for (int64_t e = 0; e < 2 * entries; e += 8) __builtin_prefetch(sums.data() + 2 * entries * soon + e);
        for (int64_t e = 0; e < 4 * count; e += 8) __builtin_prefetch(frames.data() + 4 * count * soon + e);
        double *origin = frames.data() + 4 * count * group, *low = origin + count, *high = low + count;
        double *scale = high + count, *ratio = own.ratio.data();
        double* memory = reinterpret_cast<double*>(own.memory.data());
        Planes total{sums.data() + 2 * entries * group, sums.data() + (2 * group + 1) * entries};
        Planes z{memory, memory + width * TILE}, wz = weights ? z + 2 * width * TILE : z;
        if (scale[0] == 0)
            for (int64_t v = 0; v < count; ++v) {
                const int64_t* at = anchors.data() + 3 * run;
                double a = value_at(columns[v], at[0]), b = value_at(columns[v], at[1]);
                double c = std::min(std::max(a, b), value_at(columns[v], at[2]));
                origin[v] = low[v] = high[v] = std::max(std::min(a, b), c);
            }

        for (int64_t first = starts.data()[run]; first < end; first += TILE) {
            const int64_t n = std::min<int64_t>(TILE, end - first);
            bool rescale = false;
            for (int64_t r = 0; r < n; r += LANES) store(z.hi + r, lane < double(n - r) ? splat(1) : Vec{});
            for (int64_t v = 0; v < count; ++v) {
                Planes u = z + (1 + v) * TILE;
                Vec least = splat(low[v]), most = splat(high[v]);
                read(columns[v], length, first, n, origin[v], [&](int64_t r, Vec x) {
                    least = x < least ? x : least, most = x > most ? x : most;
                    store(u.hi + r, x);
                });
                bool varied = low[v] < high[v];
                std::tie(low[v], high[v]) = extremes(least, most);
                double s = scale_for(origin[v], low[v], high[v]);
                ratio[1 + v] = varied && s != scale[v] ? s / scale[v] : 1;
                rescale |= ratio[1 + v] != 1, scale[v] = s;
                for (int64_t r = 0; r < n; r += LANES)
                    u.set(r, two_sum(load(u.hi + r) * s, splat(-origin[v] * s)));
            }
            for (int64_t i = 1 + count; i < width; ++i) {
                int64_t a = pair[2 * i], b = pair[2 * i + 1];
                ratio[i] = ratio[a] * ratio[b];
                for (int64_t r = 0; r < n; r += LANES)
                    z.set(i * TILE + r, normalized(z.get<Vec>(a * TILE + r) * z.get<Vec>(b * TILE + r)));
            }
            if (weights) {
                Column column{reinterpret_cast<const char*>(weights->data()), 8, weights->dtype()};
                read(column, length, first, n, 0, [&](int64_t r, Vec w) { store(wz.hi + r, w); });
                for (int64_t i = 1; i < width; ++i)
                    for (int64_t r = 0; r < n; r += LANES)
                        wz.set(i * TILE + r, z.get<Vec>(i * TILE + r) * wz.get<Vec>(r));
            }
            DoubleDouble<Vec>* parts = own.parts.data();
            for (int64_t i = 0, e = 0; i < width; ++i)
                for (int64_t j = i; j < width; ++j, ++e) {
                    auto add_up = [&](auto term) {
                        DoubleDouble<Vec> sum = term(0);
                        for (int64_t r = LANES; r < n; r += LANES) sum = loose_sum(sum, term(r));
                        parts[e] = sum;
                    };
                    if (i == 0)  // the constant
                        add_up([&](int64_t r) { return wz.get<Vec>(j * TILE + r); });
                    else
                        add_up([&](int64_t r) { return wz.get<Vec>(i * TILE + r) * z.get<Vec>(j * TILE + r); });
                    if (rescale) total.hi[e] *= ratio[i] * ratio[j], total.lo[e] *= ratio[i] * ratio[j];
                }
            for (int64_t e = 0; e < entries; e += LANES) {
                DoubleDouble<Vec> sum = sum_each(parts + e);
                if (e + LANES <= entries) total.add(e, sum);
                else for (int l = 0; e + l < entries; ++l)
                    total.add(e + l, DoubleDouble<double>{sum.hi[l], sum.lo[l]});
            }
        }
    });
}

// Each lane is a group.
void solve_groups(In<double> sums, In<double> counts, In<int32_t> steps, In<double> factors,
                  In<int32_t> columns, In<bool> closed, In<double> clearances, double rounding, int64_t chunk,
                  int threads, Out<double> coef, Out<double> variances, Out<int64_t> ranks,
                  Out<double> squares, Out<double> whitening) {
    const int64_t groups = ranks.size(), entries = sums.shape(2), p = columns.size() - 1, q = p + 1;
    const int64_t width = std::sqrt(2.0 * entries), n_steps = steps.shape(0);
    struct Scratch {
        std::vector<DoubleDouble<Vec>> gram, chosen, mixes;
        std::vector<Vec> leads, lengths, inverses, sizes;
    } scratch;
    scratch.gram.resize(width * width), scratch.chosen.resize(q * q), scratch.mixes.resize(q * q);
    scratch.leads.resize(q), scratch.lengths.resize(width);
    scratch.inverses.resize(q), scratch.sizes.resize(q);

    share_out((groups + LANES - 1) / LANES, chunk, threads, scratch, [&](Scratch& own, int64_t block) {
        auto& [gram, chosen, mixes, leads, lengths, inverses, sizes] = own;
        auto lanes = [&](const double* data, int64_t stride) {
            return gather([&](int k) { return data[std::min(block * LANES + k, groups - 1) * stride]; });
        };
        const int32_t* column = columns.data();
        const Vec zero{}, rows = lanes(counts.data(), 2), n = lanes(counts.data() + 1, 2);
        for (int64_t i = 0, e = 0; i < width; ++i) {
            for (int64_t j = i; j < width; ++j, ++e)
                gram[i * width + j] = gram[j * width + i] = {lanes(sums.data() + e, 2 * entries),
                                                             lanes(sums.data() + entries + e, 2 * entries)};
            lengths[i] = root(gram[i * width + i].hi);
        }
        for (int64_t j = 0; j < q; ++j) leads[j] = gram[column[j] * (width + 1)].hi;
        for (int64_t s = 0; s < n_steps; ++s) {
            int64_t to = steps.data()[2 * s], from = steps.data()[2 * s + 1];
            DoubleDouble<Vec> factor{lanes(factors.data() + s, n_steps), zero}, *row = &gram[to * width];
            for (int64_t j = 0; j < width; ++j) row[j] = row[j] + factor * gram[from * width + j];
            row[to] = row[to] + factor * row[from];
            for (int64_t j = 0; j < width; ++j) gram[j * width + to] = row[j];
            lengths[to] += magnitude(factor.hi) * lengths[from];
        }
        for (int64_t i = 0; i < q; ++i)
            for (int64_t j = 0; j < q; ++j)
                chosen[i * q + j] = gram[column[i] * width + column[j]],
                mixes[i * q + j] = {splat(i == j), zero};

        Vec rank{}, rss{}, ess{};
        Bits sure = rows > 0;
        for (int64_t j = 0; j < q; ++j) {
            DoubleDouble<Vec> pivot = chosen[j * q + j];
            sizes[j] = zero;
            for (int64_t k = 0; k <= j; ++k) sizes[j] += magnitude(mixes[j * q + k].hi) * lengths[column[k]];
            Vec floor = clearances.data()[j] * sizes[j];
            Bits vanishes = (rank >= rows) | ((closed.data()[j] ? leads[j] : lengths[column[j]]) == 0);
            Bits clear = (pivot.hi > floor * floor) & (pivot.hi > 1e-100) & (pivot.hi < 1e100) & ~vanishes;
            sure &= vanishes | (j < p ? clear & (pivot.hi > 1e-6 * leads[j]) : clear);
            if (j == p) {
                rss = clear ? pivot.hi : zero;
                break;
            }
            DoubleDouble<Vec> inverse = reciprocal_where(clear, pivot);
            inverses[j] = inverse.hi;
            if (column[j]) ess += chosen[j * q + p].hi * chosen[j * q + p].hi * inverse.hi;
            rank += clear ? splat(1) : zero;
            for (int64_t i = j + 1; i < q; ++i) {
                DoubleDouble<Vec> share = -normalized(chosen[j * q + i] * inverse);
                for (int64_t k = i; k < q; ++k)
                    chosen[i * q + k] = chosen[i * q + k] + share * chosen[j * q + k];
                for (int64_t k = 0; k <= j; ++k)
                    mixes[i * q + k] = mixes[i * q + k] + share * mixes[j * q + k];
            }
        }
        const int64_t first = block * LANES, filled = std::min<int64_t>(LANES, groups - first);
        for (int64_t k = 0; k < p; ++k) {
            Vec b = -mixes[p * q + k].hi, variance{}, error{};
            for (int64_t j = k; j < p; ++j) {
                Vec mix = magnitude(mixes[j * q + k].hi);
                variance += mix * mix * inverses[j], error += mix * sizes[j] * inverses[j];
            }
            error *= rounding * sizes[p], variance *= rss / (n - rank);
            Vec needed = 1e11 * error;
            sure &= (needed <= magnitude(b)) | (needed * needed <= variance) |
                    (needed * lengths[column[k]] <= 1e-8 * lengths[column[p]]);
            b = magnitude(b) <= error ? zero : b;
            for (int64_t l = 0; l < filled; ++l) {
                coef.data()[(first + l) * p + k] = inverses[k][l] ? b[l] : NAN;
                variances.data()[(first + l) * p + k] = inverses[k][l] ? variance[l] : NAN;
            }
        }
        for (int64_t l = 0; l < filled; ++l) {
            ranks.data()[first + l] = sure[l] ? int64_t(rank[l]) : -1;
            squares.data()[2 * (first + l)] = rss[l], squares.data()[2 * (first + l) + 1] = ess[l];
        }
        if (whitening.size())
            for (int64_t e = 0; e < p * p; ++e) {
                const Vec entry = mixes[e / p * q + e % p].hi * root(inverses[e / p]);
                for (int64_t l = 0; l < filled; ++l) whitening.data()[(first + l) * p * p + e] = entry[l];
            }
    });
}

void predict_groups(std::vector<In<double>> values, In<int32_t> members, In<double> table, In<int32_t> factors,
                    int64_t chunk, int threads, Out<double> out) {
    const int64_t n = out.size(), count = values.size(), p = factors.shape(0), degree = factors.shape(1);
    const int64_t width = table.shape(1);
    std::vector<const double*> x;
    for (const In<double>& array : values) x.push_back(array.data());
    // The 1 that pads a product, then a row's shifted variables, then a gap to another thread's.
    const std::vector<double> scratch(1 + count + 16, 1);
    share_out((n + chunk - 1) / chunk, 1, threads, scratch, [&](std::vector<double>& own, int64_t part) {
        double* u = own.data() + 1;
        const int32_t *member = members.data(), *factor = factors.data();
        for (int64_t i = part * chunk, end = std::min(i + chunk, n); i < end; ++i) {
            const double* row = table.data() + member[i] * width;
            const double* soon = table.data() + member[std::min(i + 16, n - 1)] * width;
            __builtin_prefetch(soon), __builtin_prefetch(soon + width - 1);
            for (int64_t v = 0; v < count; ++v) u[v] = x[v][i] - row[v];
            double sum = 0, size = 0;
            for (int64_t j = 0; j < p; ++j) {
                double z = u[factor[j * degree]];
                for (int64_t d = 1; d < degree; ++d) z *= u[factor[j * degree + d]];
                const double term = z == 0 ? 0 : z * row[count + j];
                sum += term, size += std::abs(term);
            }
            sum += row[width - 2];
            out.data()[i] = size <= 1e4 * (std::abs(sum) + row[width - 1]) ? sum : NAN;
        }
    });
}

Registration registered([](nb::module_& module) {
    module.def("counting_sort", &counting_sort);
    module.def("add_runs", &add_runs);
    module.def("solve_groups", &solve_groups);
    module.def("predict_groups", &predict_groups);
});

}  // namespace
