// A regression on each of many overlapping windows of rows, in double-double. The twin, which
// describes the arguments and the tests of doubt, is lineal/kernels/windows.py.
#include "lanes.hpp"

namespace {

using Wide = DoubleDouble<Vec>;

constexpr int TILE = 64;  // windows that are summed, and then solved, while they are in cache
constexpr double TINY = 1e-140, LEAST_PIVOT = 1e-200, MOST_PIVOT = 1e200, MARGIN = 1e10;

// A variable as a factor of a column: (x - origin) scale if it is shifted, and otherwise x scale.
struct Factor {
    const double* x;
    int64_t mask;  // of a row's number: 0 for a constant
    double scale, shift;

    double at(int64_t row) const { return x[row & mask]; }
};

struct Job {
    std::vector<Factor> variables, factors;  // factors[d * padded + j] is the dth of column j
    const double *rest, *weights, *counts, *precisions, *ridge, *units;
    const int64_t *starts, *ends, *aheads;
    const int32_t* steps;
    const bool* skipped;
    int64_t windows, q, padded, degree, n_steps, first, size;
    bool standardize;
    double below, rounding;
    double *table, *forecast;
    int16_t* ranks;
};

// Sums the windows of a tile. A sum is the lower triangle of Σ w z zᵀ, each row in whole vectors.
struct Adder {
    const Job& job;
    std::vector<Wide> sums, suffixes, prefix, running, z;
    std::vector<Vec> scales, shifts;
    std::vector<int64_t> suffix_of;
    int64_t origins[TILE] = {};

    explicit Adder(const Job& job)
        : job(job), sums(TILE * job.size), prefix(job.size), running(job.size), z(job.padded / LANES),
          scales(job.factors.size() / LANES), shifts(scales.size()) {
        for (size_t v = 0; v < scales.size(); ++v)
            scales[v] = gather([&](int k) { return job.factors[v * LANES + k].scale; });
    }

    void place_origin(int64_t row) {
        for (size_t v = 0; v < shifts.size(); ++v) {
            const Factor* f = &job.factors[v * LANES];
            shifts[v] = gather([&](int k) { return f[k].shift * f[k].at(row); });
        }
    }

    INLINE Wide factor(int64_t v, int64_t row) const {
        const Factor* f = &job.factors[v * LANES];
        return two_sum(gather([&](int k) { return f[k].at(row); }) * scales[v], shifts[v]);
    }

    // Adds some rows to `running`.
    INLINE void add_rows(int64_t from, int64_t to) {
        const int64_t q = job.q, vectors = z.size();
        for (int64_t row = from; row < to; ++row) {
            if (job.weights && job.weights[row] == 0) continue;
            for (int64_t v = 0; v < vectors; ++v) {
                Wide u = factor(v, row);
                for (int64_t d = 1; d < job.degree; ++d) u = normalized(u * factor(d * vectors + v, row));
                if (job.rest) {
                    Vec place = gather([&](int k) { return v * LANES + k; });
                    u = u + Wide{place == double(q - 1) ? splat(job.rest[row]) : Vec{}, Vec{}};
                }
                // A square that underflowed would pass for that of a constant column.
                z[v] = {((u.hi != 0) & (magnitude(u.hi) < TINY)) ? splat(TINY) : u.hi, u.lo};
            }
            Wide* sum = running.data();
            const Wide* own = z.data();
            for (uint64_t i = 0; i < uint64_t(q); ++i) {
                Wide left{splat(own[i / LANES].hi[i % LANES]), splat(own[i / LANES].lo[i % LANES])};
                if (job.weights) left = left * Wide{splat(job.weights[row]), Vec{}};
                for (uint64_t v = 0; v <= i / LANES; ++v, ++sum) *sum = *sum + left * own[v];
            }
        }
    }

    INLINE void clear_running() { std::fill(running.begin(), running.end(), Wide{}); }

    INLINE void add_running_to(Wide* sum) const {
        for (int64_t e = 0; e < job.size; ++e) sum[e] = sum[e] + running[e];
    }

    // Sums a block: windows [first, last), which all hold the row before `pivot`. Each is a suffix
    // of the rows before the pivot plus a prefix of the rest. Calls done(w) after each whole tile.
    template <class Done>
    void add_block(int64_t first, int64_t last, int64_t pivot, Done done) {
        const int64_t *starts = job.starts, *ends = job.ends, size = job.size;
        const int64_t first_tile = first / TILE, tiles = (last - 1) / TILE - first_tile + 1;
        auto end_of = [&](int64_t tile) { return std::min((first_tile + tile + 1) * TILE, last); };
        place_origin(pivot - 1);

        // Only each tile's shortest suffix is kept, so that memory grows slowly with the window.
        suffixes.assign(size, Wide{}), suffix_of.resize(tiles);
        for (int64_t tile = tiles - 1, from = pivot; tile >= 0; --tile) {
            if (int64_t start = starts[end_of(tile) - 1]; start < from) {
                clear_running(), add_rows(start, from), from = start;
                add_running_to(&suffixes[suffixes.size() - size]);
            }
            suffix_of[tile] = suffixes.size() - size;
            if (tile > 0 && starts[end_of(tile - 1) - 1] < from) {
                suffixes.resize(suffixes.size() + size);
                std::copy_n(&suffixes[suffix_of[tile]], size, &suffixes[suffix_of[tile] + size]);
            }
        }

        std::fill(prefix.begin(), prefix.end(), Wide{});
        for (int64_t tile = 0, begin = first, reached = pivot; tile < tiles; begin = end_of(tile++)) {
            const int64_t end = end_of(tile);
            for (int64_t e = 0; e < size; ++e) running[e] = prefix[e] + suffixes[suffix_of[tile] + e];
            for (int64_t w = end - 1, from = starts[w]; w >= begin; from = starts[w--]) {
                add_rows(starts[w], from);
                Wide* sum = &sums[w % TILE * size];
                for (int64_t e = 0; e < size; ++e) sum[e].hi = running[e].hi, sum[e].lo = running[e].lo;
            }
            clear_running();
            for (int64_t w = begin; w < end; reached = ends[w++]) {
                add_rows(reached, ends[w]);
                add_running_to(&sums[w % TILE * size]);
                origins[w % TILE] = pivot - 1;
            }
            add_running_to(prefix.data());
            done(end);
        }
    }
};

// Solves LANES windows, one to each lane.
struct Solver {
    const Job& job;
    std::vector<Wide> gram, mixes, z;
    std::vector<Vec> lengths, spreads, raws, penalties, sizes, floors, inverses, origin;

    explicit Solver(const Job& job)
        : job(job), gram(job.q * job.q), mixes(gram.size()), z(job.q), lengths(job.q), spreads(job.q),
          raws(job.q), penalties(job.q), sizes(job.q), floors(job.q), inverses(job.q),
          origin(job.n_steps) {}

    INLINE Wide& g(int64_t i, int64_t j) { return gram[i * job.q + j]; }
    INLINE Wide& mix(int64_t i, int64_t j) { return mixes[i * job.q + j]; }

    void read(const Wide* sums) {
        for (int64_t i = 0, e = 0; i < job.q; ++i)
            for (int64_t j = 0; j <= i; j += LANES, ++e) {
                Vec hi[LANES], lo[LANES];
                for (int k = 0; k < LANES; ++k) hi[k] = sums[k * job.size + e].hi, lo[k] = sums[k * job.size + e].lo;
                transpose(hi), transpose(lo);
#pragma GCC unroll 8
                for (int k = 0; k < LANES; ++k)
                    if (j + k <= i) g(i, j + k) = {hi[k], lo[k]};
            }
    }

    // Each column's length as it is, about its mean, and about zero.
    void measure(const int64_t* origins) {
        const Wide inverse = reciprocal_where(g(0, 0).hi > 0, g(0, 0));
        for (int64_t j = 0; j < job.q; ++j) {
            lengths[j] = root(raws[j] = g(j, j).hi);
            spreads[j] = magnitude((g(j, j) + -(normalized(g(j, 0) * inverse) * g(j, 0))).hi);
        }
        for (int64_t s = 0; s < job.n_steps; ++s) raws[job.steps[4 * s]] = spreads[job.steps[4 * s]];
        for (int64_t s = 0; s < job.n_steps; ++s) {
            const int32_t *step = job.steps + 4 * s, to = step[0], from = step[1];
            const Factor& f = job.variables[step[2]];
            const Vec x = origin[s] = gather([&](int k) { return f.at(origins[k]); }) * f.scale;
            if (step[3]) raws[to] = larger(raws[to], g(to, to).hi + x * (2 * g(to, from).hi + x * g(from, from).hi));
        }
        for (int64_t j = 0; j < job.q; ++j) raws[j] = root(raws[j]);
    }

    void solve(int64_t window, const Wide* sums, const int64_t* origins) {
        const int64_t q = job.q, y = q - 1, first = job.first, p = y - first;
        const int filled = std::min<int64_t>(LANES, job.windows - window);
        auto lane = [&](int k) { return window + std::min(k, filled - 1); };
        const Vec zero{}, none = splat(NAN), n = gather([&](int k) { return job.counts[lane(k)]; });
        const double rounding = job.rounding;
        read(sums), measure(origins);
        const Vec weight = g(0, 0).hi;

        Vec rank{};
        Wide total = g(y, y);
        Bits sure = n > 0;
        for (int64_t j = first; j < q; ++j)
            for (int64_t k = first; k <= j; ++k) mix(j, k) = {splat(j == k), zero};
        for (int64_t j = first; j < y; ++j) {
            Bits left_out{};
            if (job.skipped) left_out = gather([&](int k) { return job.skipped[lane(k) * p + j - first]; }) != 0;
            Vec size{}, floor{};
            for (int64_t k = first; k <= j; ++k) {
                Vec share = magnitude(mix(j, k).hi);
                size += share * lengths[k], floor += share * raws[k] * job.precisions[k];
            }
            const Vec error = rounding * size * size;
            Bits kept;
            if (job.ridge && j > 0) {
                const Vec square = lengths[j] * lengths[j], noise = 3 * raws[j] * job.precisions[j];
                const Bits flat = spreads[j] <= rounding * square;
                penalties[j] = job.ridge[j] * (job.standardize ? (flat ? square : spreads[j]) : weight);
                g(j, j) = g(j, j) + Wide{penalties[j], zero};
                left_out |= first ? square == 0 : flat;
                sure &= flat | (spreads[j] > larger(noise * noise, MARGIN * rounding * square));
                kept = g(j, j).hi > MARGIN * error, floors[j] = splat(INFINITY);
            } else {
                const Vec pivot = g(j, j).hi, low = job.below * floor;
                floors[j] = left_out ? splat(INFINITY) : 10 * floor / root(weight);
                left_out |= (rank >= n) | (magnitude(pivot) + error / 32 <= low * low);
                kept = pivot > larger(9 * floor * floor, MARGIN * error);
            }
            kept &= ~left_out & (g(j, j).hi > LEAST_PIVOT) & (g(j, j).hi < MOST_PIVOT);
            sure &= kept | left_out;
            const Wide inverse = reciprocal_where(kept, g(j, j));
            sizes[j] = size, inverses[j] = inverse.hi, rank += kept ? splat(1) : zero;
            for (int64_t i = j + 1; i < q; ++i) {
                const Wide share = -normalized(g(i, j) * inverse);
                Wide *row = &g(i, 0), *mixed = &mix(i, 0);
                const Wide *column = &g(0, j), *own = &mix(j, 0);
                for (int64_t k = j + 1; k <= i; ++k) row[k] = row[k] + share * column[k * q];
                for (int64_t k = first; k < j; ++k) mixed[k] = mixed[k] + share * own[k];
                mixed[j] = share;
            }
            if (j == 0) total = g(y, y);
        }

        Vec size{}, raw{}, doubt{}, shrinkage{};
        for (int64_t k = first; k < q; ++k) {
            const Vec b = magnitude(mix(y, k).hi);
            size += b * lengths[k], raw += b * raws[k];
            doubt += b * b * (first ? lengths[k] * lengths[k] : spreads[k]);
            if (job.ridge && 0 < k && k < y) shrinkage += b * b * penalties[k];
        }
        Vec rss = g(y, y).hi, explained = (total + -g(y, y)).hi + shrinkage;
        const Bits perfect = (magnitude(rss) <= 2 * rounding * doubt) | (rank >= n);
        if (!job.ridge) {
            sure &= perfect | (rss > MARGIN * rounding * size * size) | (magnitude(rss) <= 1.6e-31 * raw * raw);
            rss = (perfect | (rss < 0)) ? zero : rss;
        }
        sure &= (size == 0) | ((size * size > LEAST_PIVOT) & (size * size < MOST_PIVOT));
        const Vec variance = job.ridge ? none : rss / (n - rank);

        forecast(window, filled, origins, n, weight, sure);
        for (int64_t s = 0; s < job.n_steps; ++s) {  // from the shifted columns to the model's own
            const int64_t to = job.steps[4 * s], from = job.steps[4 * s + 1];
            for (int64_t j = to; j < q; ++j) mix(j, from) = mix(j, from) + mix(j, to) * Wide{-origin[s], zero};
        }
        auto write = [&](int64_t row, Vec values) {
            double* to = job.table + row * job.windows + window;
            values = n > 0 ? values : none;
            if (filled == LANES) store(to, values);
            else for (int k = 0; k < filled; ++k) to[k] = values[k];
        };
        for (int64_t k = first; k < y; ++k) {
            Vec b = -mix(y, k).hi, bread{}, error{};
            for (int64_t j = k; j < y; ++j) {
                const Vec share = magnitude(mix(j, k).hi);
                bread += share * share * inverses[j], error += share * sizes[j] * inverses[j];
            }
            error *= rounding * size;
            const Vec needed = MARGIN * error, se = root(bread * variance);
            const Bits kept = inverses[k] != 0, nothing = magnitude(b) <= error;
            const Vec allowed = (nothing ? splat(1e-8) : splat(1e-14)) * raws[y];
            sure &= kept ? (needed <= magnitude(b)) | (needed <= se) | (needed * raws[k] <= allowed) : bread == 0;
            write(k - first, kept ? (nothing ? zero : b) * job.units[k] : job.ridge ? zero : none);
            write(p + k - first, kept ? se * job.units[k] : none);
        }
        const Vec share = explained / total.hi;
        write(2 * p, share < 0 ? zero : share > 1 ? splat(1) : share);
        write(2 * p + 1, root(variance) * job.units[y]);
        for (int k = 0; k < filled; ++k) job.ranks[window + k] = sure[k] ? int16_t(rank[k]) : -1;
    }

    // Predicts the rows that follow each window, from the shifted columns.
    void forecast(int64_t window, int filled, const int64_t* origins, Vec n, Vec weight, Bits sure) {
        const int64_t y = job.q - 1, *ends = job.ends + window, *aheads = job.aheads + window;
        int64_t most = 0, rows[LANES] = {};
        for (int k = 0; k < filled; ++k)
            if (sure[k]) most = std::max(most, aheads[k] - ends[k]);
        auto shift = [&](const Factor& f) { return gather([&](int k) { return f.at(origins[k]); }) * f.shift; };
        for (int64_t step = 0; step < most; ++step) {
            for (int k = 0; k < filled; ++k) rows[k] = std::min(ends[k] + step, aheads[k] - 1);
            Wide sum{shift(job.factors[y]), Vec{}};
            Bits estimable = sure;
            for (int64_t j = job.first; j < y; ++j) {
                for (int64_t d = 0; d < job.degree; ++d) {
                    const Factor& f = job.factors[d * job.padded + j];
                    Wide u = two_sum(gather([&](int k) { return f.at(rows[k]); }) * f.scale, shift(f));
                    z[j] = d ? normalized(z[j] * u) : u;
                }
                sum = loose_sum(sum, mix(y, j) * z[j]);
                if (!any(sure & (inverses[j] == 0))) continue;
                Vec remainder{}, allowed = floors[j] + root(magnitude(g(j, j).hi) * n / weight);
                for (int64_t k = job.first; k <= j; ++k) {
                    const Vec term = mix(j, k).hi * z[k].hi;
                    remainder += term, allowed += magnitude(term) * std::max(1e-10, 10 * job.precisions[k]);
                    allowed += lengths[k] > 0 ? magnitude(z[k].hi) * (1e-13 * sizes[j] / lengths[k]) : Vec{};
                }
                estimable &= (inverses[j] != 0) | (magnitude(remainder) <= allowed);
            }
            const Vec values = estimable ? -(sum.hi + sum.lo) / job.factors[y].scale : splat(NAN);
            for (int k = 0; k < filled; ++k)
                if (ends[k] + step < aheads[k]) job.forecast[rows[k]] = values[k];
        }
    }
};

template <class T>
const T* data_of(const std::optional<In<T>>& array) {
    return array ? array->data() : nullptr;
}

void solve_windows(std::vector<In<double>> values, std::optional<In<double>> rest,
                   std::optional<In<double>> weights, In<int64_t> starts, In<int64_t> ends, In<int64_t> aheads,
                   In<double> counts, std::optional<In<bool>> skipped, In<int32_t> factors, In<bool> shifted,
                   In<int32_t> steps, In<double> precisions, bool intercept, double below, In<double> scales,
                   In<double> units, std::optional<In<double>> ridge, bool standardize, double rounding,
                   int64_t chunk, int threads, Out<double> table, Out<int16_t> ranks, Out<double> forecast) {
    static const double one = 1;
    Job job{};
    job.rest = data_of(rest), job.weights = data_of(weights), job.ridge = data_of(ridge);
    job.counts = counts.data(), job.precisions = precisions.data(), job.units = units.data();
    job.starts = starts.data(), job.ends = ends.data(), job.aheads = aheads.data();
    job.steps = steps.data(), job.n_steps = steps.shape(0), job.skipped = data_of(skipped);
    job.windows = starts.size(), job.q = factors.shape(0), job.degree = factors.shape(1);
    job.padded = (job.q + LANES - 1) / LANES * LANES, job.first = !intercept;
    job.standardize = standardize, job.below = below, job.rounding = rounding;
    job.table = table.data(), job.ranks = ranks.data(), job.forecast = forecast.data();
    for (int64_t i = 0; i < job.q; ++i) job.size += i / LANES + 1;
    for (size_t v = 0; v < values.size(); ++v)
        job.variables.push_back({values[v].data(), -1, scales.data()[v], shifted.data()[v] ? -scales.data()[v] : 0});
    job.factors.resize(job.degree * job.padded, {&one, 0, 1, 0});
    for (int64_t j = 0; j < job.q; ++j)
        for (int64_t d = 0; d < job.degree; ++d)
            if (int32_t v = factors.data()[j * job.degree + d]; v >= 0) job.factors[d * job.padded + j] = job.variables[v];

    chunk = (chunk + TILE - 1) / TILE * TILE;
    const std::pair<Adder, Solver> worker(job, job);
    share_out((job.windows + chunk - 1) / chunk, 1, threads, worker, [&](std::pair<Adder, Solver>& own, int64_t part) {
        Adder& adder = own.first;
        const int64_t stop = std::min((part + 1) * chunk, job.windows);
        auto done = [&](int64_t end) {
            if (end % TILE && end < stop) return;
            for (int64_t w = (end - 1) / TILE * TILE; w < end; w += LANES)
                own.second.solve(w, &adder.sums[w % TILE * job.size], adder.origins + w % TILE);
        };
        for (int64_t first = part * chunk, last; first < stop; first = last) {
            last = first + 1;
            if (job.counts[first] == 0) {  // its lane is solved from stale sums, and blanked
                done(last);
                continue;
            }
            int64_t pivot = job.ends[first];
            while (job.weights && job.weights[pivot - 1] == 0) --pivot;
            while (last < stop && job.starts[last - 1] <= job.starts[last] && job.starts[last] < pivot) ++last;
            adder.add_block(first, last, pivot, done);
        }
    });
}

Registration registered([](nb::module_& module) {
    module.def("solve_windows", &solve_windows);
});

}  // namespace
