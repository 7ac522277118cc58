// Weighted cross-products of shifted columns. The twin is lineal/kernels/cross_products.py.
//
// Rows are packed a tile at a time, column by column, so that every cross-product is a dot product
// in cache. A lane adds at most RUN terms before its sum moves into double-double.
#include <cmath>

#include "columns.hpp"
#include "lookahead.hpp"
#include "outer_products.hpp"

namespace {

constexpr int RUN = 64;
constexpr int TILE = LANES == 2 ? 2 * RUN : 4 * RUN;
constexpr int STRIDE = TILE + 8;           // an odd count of cache lines keeps columns in other sets
constexpr int LEFT = 4;                    // a block of LEFT x RIGHT sums stays in registers
constexpr int RIGHT = LANES == 8 ? 4 : 3;
constexpr int BAND = 32;                   // rows that are packed across all columns before the next
constexpr int PANEL = 48;                  // columns that stay in the second-level cache

using Outer = OuterProducts<STRIDE, TILE / LANES>;  // runs as long as a dot product's
using Quad = double __attribute__((vector_size(32)));
using Codes = std::optional<In<int32_t>>;
using TableSpec = std::tuple<In<int32_t>, Codes, int64_t, In<int32_t>, In<int32_t>, int64_t>;

struct Table {
    const int32_t *row_cell, *column_cell;
    int64_t column_cells;
    const int32_t *left, *right;
    int64_t n_left, n_right, offset;
};

struct Job {
    std::vector<Column> columns;
    std::vector<Column> streams;  // one for each run of memory; `row_bytes` of it belong to a row
    std::vector<int64_t> row_bytes;
    const int64_t* index;
    const double *weights, *origin, *scale;
    double weight_scale;
    const int32_t* products;
    int width, padded;
    int leading;  // products of two different columns past these are not wanted
    std::vector<Table> tables;
    int64_t table_size;
    bool extended, outer;
    std::vector<int> adjacent;  // how many float64 columns, from each one on, lie side by side
};

INLINE Quad sum_each(Vec a, Vec b, Vec c, Vec d) {
    auto pairs = [](Vec u, Vec v, int k) {
        return Quad{u[k], v[k], u[k + 2], v[k + 2]} + Quad{u[k + 1], v[k + 1], u[k + 3], v[k + 3]};
    };
    if (LANES == 2) return Quad{a[0], b[0], c[0], d[0]} + Quad{a[1], b[1], c[1], d[1]};
    Quad ab = pairs(a, b, 0), cd = pairs(c, d, 0);
    if (LANES == 8) ab += pairs(a, b, LANES - 4), cd += pairs(c, d, LANES - 4);
    return Quad{ab[0], ab[1], cd[0], cd[1]} + Quad{ab[2], ab[3], cd[2], cd[3]};
}

// One thread's scratch space and running sums.
class Accumulator {
   public:
    Planes dense, tables;
    std::vector<Vec> low, high;  // of each column, then of the weights
    std::vector<Vec> low_across, high_across;  // lane k of entry j is for column j + k
    DoubleDouble<double> log_weights{0, 0};

    explicit Accumulator(const Job& job)
        : low(job.columns.size() + 1, splat(INFINITY)),
          high(job.columns.size() + 1, splat(-INFINITY)),
          low_across(low),
          high_across(high),
          job(job) {
        int64_t square = int64_t(job.padded) * job.padded, tile = int64_t(job.padded) * STRIDE;
        int copies = (job.weights ? 2 : 1) * (job.extended ? 2 : 1);
        int scratch = job.outer ? Outer::SCRATCH : 0;
        memory.resize(8 + copies * tile + scratch + 2 * (square + job.table_size));
        double* next = memory.data() + (-reinterpret_cast<uintptr_t>(memory.data()) % 64) / 8;
        auto take = [&](int64_t size, bool both) {
            Planes taken{next, both ? next + size : next};
            next = taken.lo + size;
            return taken;
        };
        plain = take(tile, job.extended);
        weighted = job.weights ? take(tile, job.extended) : plain;
        turned = take(scratch, false).hi;
        dense = take(square, true);
        tables = take(job.table_size, true);
    }

    void add_rows(int64_t begin, int64_t end) {
        for (int64_t first = begin; first < end; first += TILE) {
            count = int(std::min<int64_t>(TILE, end - first));
            length = (count + LANES - 1) / LANES * LANES;
            in_place = !job.index && count == length;
            if (!in_place || !job.tables.empty())
                for (int r = 0; r < length; ++r) rows[r] = row(first + std::min(r, count - 1));
            plan_prefetch(first + TILE, std::min(first + 2 * TILE, end));
            job.extended ? add_tile<true>(first) : add_tile<false>(first);
        }
    }

   private:
    const Job& job;
    std::vector<double> memory;
    Planes plain, weighted;
    double* turned;
    Lookahead ahead;
    int64_t rows[TILE];  // the last row repeats to fill the last vector
    int count = 0, length = 0;
    bool in_place = false;

    int64_t row(int64_t position) const { return job.index ? job.index[position] : position; }

    // List the next tile's memory, of which every step of this tile fetches some.
    void plan_prefetch(int64_t begin, int64_t end) {
        ahead.clear();
        for (size_t s = 0; s < job.streams.size() && begin < end; ++s) {
            const Column& stream = job.streams[s];
            if (!job.index && stream.stride > 0 && stream.stride <= job.row_bytes[s] + Lookahead::LINE)
                ahead.add(stream.data + begin * stream.stride, (end - begin) * stream.stride);
            else
                for (int64_t r = begin; r < end && !ahead.is_full(); ++r)
                    ahead.add(stream.data + row(r) * stream.stride, job.row_bytes[s]);
        }
        int groups = (job.width + LEFT - 1) / LEFT;
        int blocks = job.outer ? Outer::blocks(job.padded) : groups + groups * (groups - 1) * 2 / RIGHT;
        if (job.leading < job.width) blocks = std::min(blocks, groups * (1 + job.leading / RIGHT));
        ahead.spread_over(job.width + blocks);
    }

    // Call use(r, values) for each vector of a column's rows, and widen its range.
    template <class T, class Use>
    INLINE void read(const Column& column, size_t j, int64_t first, Use use) {
        Vec least = low[j], most = high[j];
        const int64_t stride = column.stride;
        const int n = length;
        auto each = [&](auto address) {
            for (int r = 0; r < n; r += LANES) {
                Vec x = gather([&](int k) { return double(load<T>(address(r, k))); });
                least = x < least ? x : least;
                most = x > most ? x : most;
                use(r, x);
            }
        };
        const char *data = column.data, *start = data + (in_place ? first * stride : 0);
        if (!in_place)
            each([&](int r, int k) { return data + rows[r + k] * stride; });
        else if (stride == sizeof(T))
            each([&](int r, int k) { return start + r * sizeof(T) + k * sizeof(T); });
        else
            each([&](int r, int k) { return start + r * stride + k * stride; });
        low[j] = least, high[j] = most;
    }

    template <bool Extended>
    static INLINE void multiply(Planes to, Planes a, Planes b, int length) {
        for (int r = 0; r < length; r += LANES)
            if (Extended)
                to.set(r, normalized(a.get<Vec>(r) * b.get<Vec>(r)));
            else
                store(to.hi + r, load(a.hi + r) * load(b.hi + r));
    }

    // A band of rows of LANES columns from j, which lie side by side in each row. Whole vectors are
    // loaded along the rows and turned in registers, where a gather would load each number alone.
    template <bool Extended>
    INLINE void pack_band(int j, const char* from, int64_t stride, Planes to, int n) {
        const Vec scale = load(job.scale + j), shift = -load(job.origin + j) * scale;
        Vec least = low_across[j], most = high_across[j];
        auto turn = [](Vec* rows, double* to) {
            transpose(rows);
#pragma GCC unroll 8
            for (int k = 0; k < LANES; ++k) store(to + k * STRIDE, rows[k]);
        };
        for (int r = 0; r < n; r += LANES) {
            Vec hi[LANES], lo[LANES];
#pragma GCC unroll 8
            for (int k = 0; k < LANES; ++k) {
                Vec x = load(from + (r + k) * stride);
                least = x < least ? x : least, most = x > most ? x : most;
                DoubleDouble<Vec> exact = two_sum(x * scale, shift);
                hi[k] = Extended ? exact.hi : mul_add(x, scale, shift), lo[k] = exact.lo;
            }
            turn(hi, to.hi + r);
            if (Extended) turn(lo, to.lo + r);
        }
        low_across[j] = least, high_across[j] = most;
    }

    // `run` such columns from j, a band at a time, so that memory is read nearly in its own order.
    template <bool Extended>
    void pack_transposed(int j, int run, int64_t first) {
        const int64_t stride = job.columns[j].stride;
        for (int r = 0, blocks = 0; r < length; r += BAND) {
            const char* from = job.columns[j].data + (first + r) * stride;
            for (int next = 0; next < run; next += LANES) {
                const int k = std::min(next, run - LANES);  // the last block may overlap
                if (blocks++ % (TILE / BAND / LANES) == 0) ahead.fetch_some();  // once a column
                pack_band<Extended>(j + k, from + k * sizeof(double), stride,
                                    plain + ((j + k + 1) * STRIDE + r), std::min(BAND, length - r));
            }
        }
    }

    // Column 0 is the constant, then come the shifted columns, then their products.
    template <bool Extended>
    void pack(int64_t first) {
        const int atoms = int(job.columns.size());
        std::fill_n(plain.hi, length, 1.0);
        for (int j = 0; j < atoms; ++j) {
            if (in_place && job.adjacent[j] >= LANES) {
                // A last few columns of the run cost less alone than as a block.
                const int left = job.adjacent[j] % LANES;
                const int run = job.adjacent[j] - (left <= LANES / 4 ? left : 0);
                pack_transposed<Extended>(j, run, first);
                j += run - 1;
                continue;
            }
            ahead.fetch_some();
            const Planes to = plain + (j + 1) * STRIDE;
            const Vec scale = splat(job.scale[j]), shift = splat(-job.origin[j] * job.scale[j]);
            with_type(job.columns[j], [&](auto item) {
                read<decltype(item)>(job.columns[j], j, first, [=](int r, Vec x) {
                    if (Extended)
                        to.set(r, two_sum(x * scale, shift));
                    else
                        store(to.hi + r, mul_add(x, scale, shift));
                });
            });
        }
        for (int j = 0; j <= atoms; ++j)
            for (int r = count; r < length; ++r) plain.set(j * STRIDE + r, DoubleDouble<double>{0, 0});
        for (int j = atoms + 1; j < job.width; ++j) {
            const int32_t* pair = job.products + 2 * (j - atoms - 1);
            multiply<Extended>(plain + j * STRIDE, plain + pair[0] * STRIDE,
                               plain + pair[1] * STRIDE, length);
        }
        if (!job.weights) return;
        pack_weights(first);
        for (int j = 1; j < job.width; ++j)
            multiply<Extended>(weighted + j * STRIDE, plain + j * STRIDE, weighted, length);
    }

    // The sum of logarithms costs one logarithm a lane: multiply mantissas, add exponents.
    void pack_weights(int64_t first) {
        constexpr int64_t FRACTION = (int64_t(1) << 52) - 1, ONE = int64_t(1023) << 52;
        Vec mantissas = splat(1.0), scale = splat(job.weight_scale);
        Bits exponents{};
        const double* ones = plain.hi;
        double* to = weighted.hi;
        Column column{reinterpret_cast<const char*>(job.weights), sizeof(double), {}};
        read<double>(column, job.columns.size(), first, [&](int r, Vec w) {
            Vec present = load(ones + r);
            store(to + r, w * scale * present);
            Bits bits = Bits(present > 0 ? w : splat(1.0));
            mantissas *= Vec((bits & FRACTION) | ONE);
            exponents += (bits >> 52) - 1023;
        });
        double product = 1, exponent = 0;
        for (int k = 0; k < LANES; ++k) product *= mantissas[k], exponent += double(exponents[k]);
        log_weights = log_weights + DoubleDouble<double>{std::log(product) + exponent * M_LN2, 0};
    }

    // The products of LEFT columns from i with Right columns from j. On the diagonal, those above
    // it are left out.
    template <int Right, bool Diagonal = false>
    void add_block(int i, int j) {
        const double *a = weighted.hi + i * STRIDE, *b = plain.hi + j * STRIDE;
        Vec sum[Right][LEFT] = {};
        auto step = [&](int r) {
            Vec right[Right];
#pragma GCC unroll 4
            for (int v = 0; v < Right; ++v) right[v] = load(b + v * STRIDE + r);
#pragma GCC unroll 4
            for (int u = 0; u < LEFT; ++u) {
                Vec left = load(a + u * STRIDE + r);
#if defined(__AVX2__) && !defined(LINEAL_EIGHT_LANES)
                asm("" : "+v"(left));  // or it is loaded again for every product
#endif
#pragma GCC unroll 4
                for (int v = 0; v < (Diagonal ? u + 1 : Right); ++v)
                    sum[v][u] = mul_add(left, right[v], sum[v][u]);
            }
        };
        ahead.fetch_some();
        // A wide model's sums are far out of cache, and are wanted only when the loop ends.
        for (int v = 0; job.width > 4 * PANEL && v < Right; ++v) {
            const Planes to = dense + (int64_t(j + v) * job.padded + i);
            __builtin_prefetch(to.hi, 1), __builtin_prefetch(to.lo, 1);
        }
#pragma GCC unroll 4
        for (int r = 0, n = length; r < n; r += LANES) step(r);
#pragma GCC unroll 4
        for (int v = 0; v < Right; ++v)
            dense.accumulate(int64_t(j + v) * job.padded + i,
                             sum_each(sum[v][0], sum[v][1], sum[v][2], sum[v][3]));
    }

    // LEFT columns from i against [j, end), never leaving one over: it would idle the multipliers.
    void add_strip(int i, int j, int end) {
        for (; end - j >= RIGHT && end - j != RIGHT + 1; j += RIGHT) add_block<RIGHT>(i, j);
        for (; j < end; j += 2) add_block<2>(i, j);
    }

    void add_extended_block(int i, int j) {
        ahead.fetch_some();
        const Planes a = weighted + i * STRIDE, b = plain + j * STRIDE;
        DoubleDouble<Vec> sum[LEFT] = {};
        for (int r = 0, n = length; r < n; r += LANES) {
            DoubleDouble<Vec> right = b.get<Vec>(r);
#pragma GCC unroll 4
            for (int u = 0; u < LEFT; ++u)
                sum[u] = loose_sum(sum[u], a.get<Vec>(u * STRIDE + r) * right);
        }
        int64_t at = int64_t(j) * job.padded + i;
        DoubleDouble<Quad> total{};
#pragma GCC unroll 8
        for (int k = 0; k < LANES; ++k)
            total = loose_sum(total, {Quad{sum[0].hi[k], sum[1].hi[k], sum[2].hi[k], sum[3].hi[k]},
                                      Quad{sum[0].lo[k], sum[1].lo[k], sum[2].lo[k], sum[3].lo[k]}});
        dense.add(at, total);
    }

    // Add left x right to each row's own cell. With the constant on the left there is no product:
    // the right columns are read weighted.
    template <bool Extended, bool Constant>
    void scatter(Planes to, const int64_t* cell, Planes left, const int32_t* right, int n_right) {
        const Planes tile = Constant ? weighted : plain;
        auto add = [&](int r, int v, auto across) {
            using T = decltype(across(tile.hi));
            DoubleDouble<T> term{across(tile.hi + r), Extended ? across(tile.lo + r) : T{}};
            if (Extended) {
                DoubleDouble<T> factor{splat<T>(left.hi[r]), splat<T>(left.lo[r])};
                to.add(cell[r] + v, Constant ? term : term * factor);
            } else {
                to.accumulate(cell[r] + v, Constant ? term.hi : term.hi * left.hi[r]);
            }
        };
        for (int r = 0, n = count; r < n; ++r) {
            int v = 0;
            for (; v + LANES <= n_right; v += LANES)
                add(r, v, [&](const double* row) {
                    return gather([&](int k) { return row[int64_t(right[v + k]) * STRIDE]; });
                });
            for (; v < n_right; ++v) add(r, v, [&](const double* row) { return row[right[v] * STRIDE]; });
        }
    }

    template <bool Extended>
    void add_table(const Table& table) {
        int64_t cell[TILE], line = table.column_cells * table.n_right;
        for (int r = 0; r < count; ++r)
            cell[r] = table.row_cell[rows[r]] * table.n_left * line +
                      (table.column_cell ? table.column_cell[rows[r]] * table.n_right : 0);
        for (int64_t u = 0; u < table.n_left; ++u) {
            Planes to = tables + (table.offset + u * line), left = weighted + table.left[u] * STRIDE;
            if (table.left[u] != 0)
                scatter<Extended, false>(to, cell, left, table.right, table.n_right);
            else if (table.n_right > 1 || table.right[0] != 0 || job.weights)
                scatter<Extended, true>(to, cell, left, table.right, table.n_right);
            else
                for (int r = 0; r < count; ++r) to.hi[cell[r]] += 1;  // a count is exact
        }
    }

    template <bool Extended>
    void add_dot_products() {
        for (int panel = 0; panel < job.width; panel += PANEL)
            for (int i = panel; i < job.width; i += LEFT) {
                if (Extended) {
                    int end = std::min({panel + PANEL, i + LEFT, job.width});
                    for (int j = panel; j < end; ++j)
                        if (j < job.leading || j >= i) add_extended_block(i, j);
                } else {
                    add_strip(i, panel, std::min({panel + PANEL, i, job.leading}));
                    if (i < panel + PANEL) add_block<LEFT, true>(i, i);
                }
            }
    }

    template <bool Extended>
    void add_tile(int64_t first) {
        pack<Extended>(first);
        if (job.outer)
            Outer(turned, plain.hi, dense, job.padded, length).add(weighted.hi, [&] { ahead.fetch_some(); });
        else
            add_dot_products<Extended>();
        for (const Table& table : job.tables) add_table<Extended>(table);
    }
};

void find_streams(Job& job) {
    job.adjacent.assign(job.columns.size() + 1, 0);
    for (size_t j = job.columns.size(); j-- > 0;) {
        const Column &column = job.columns[j], &next = job.columns[std::min(j + 1, job.columns.size() - 1)];
        bool joined = next.data == column.data + 8 && next.stride == column.stride;
        if (column.type == nb::dtype<double>()) job.adjacent[j] = 1 + (joined ? job.adjacent[j + 1] : 0);
    }
    for (const Column& column : job.columns) {
        int64_t item = column.type.bits / 8;
        if (!job.streams.empty() && column.stride == job.streams.back().stride &&
            column.data == job.streams.back().data + job.row_bytes.back()) {
            job.row_bytes.back() += item;
        } else {
            job.streams.push_back(column);
            job.row_bytes.push_back(item);
        }
    }
}

void collect(const Job& job, const Accumulator& part, Planes gram, Planes tables, double* range) {
    auto tidy = [](DoubleDouble<double> sum) { return two_sum(sum.hi, sum.lo); };
    for (int64_t j = 0; j < job.width; ++j)
        for (int64_t i = j, end = j < job.leading ? job.width : j + 1; i < end; ++i)
            gram.add(j * job.width + i, tidy(part.dense.get(j * job.padded + i)));
    for (int64_t i = 0; i < job.table_size; ++i) tables.add(i, tidy(part.tables.get(i)));
    size_t n = part.low.size();
    for (size_t j = 0; j < n; ++j)
        for (int k = 0; k < LANES; ++k) {
            range[j] = std::min(range[j], part.low[j][k]);
            range[n + j] = std::max(range[n + j], part.high[j][k]);
            if (j + k >= n) continue;
            range[j + k] = std::min(range[j + k], part.low_across[j][k]);
            range[n + j + k] = std::max(range[n + j + k], part.high_across[j][k]);
        }
}

// Copies the leading rows' part above the diagonal to below it, a few cache lines at a time.
void mirror(const Job& job, Planes gram) {
    constexpr int64_t ROWS = 16;
    const int64_t width = job.width, leading = std::min(job.leading, job.width);
    for (int64_t top = 0; top < leading; top += ROWS)
        for (int64_t i = top + 1; i < width; ++i)
            for (int64_t j = top; j < std::min({top + ROWS, leading, i}); ++j)
                gram.set(i * width + j, gram.get(j * width + i));
}

double cross_products(const std::vector<AnyArray>& arrays, int64_t n, std::optional<In<int64_t>> index,
                      std::optional<In<double>> weights, double weight_scale, In<double> origin,
                      In<double> scale, In<int32_t> products, const std::vector<TableSpec>& tables,
                      int leading, bool extended, int threads, Out<double> gram, Out<double> table_sums,
                      Out<double> range) {
    int width = int(gram.shape(1));
    bool outer = !extended && leading >= width && outer_products_pay(width);
    int block = outer ? LANES : LEFT;
    Job job{columns_of(arrays), {}, {}, index ? index->data() : nullptr,
            weights ? weights->data() : nullptr, origin.data(), scale.data(), weight_scale,
            products.data(), width, (width + block - 1) / block * block,
            (leading + LEFT - 1) / LEFT * LEFT, {}, int64_t(table_sums.shape(1)), extended, outer, {}};
    find_streams(job);
    int64_t row_cost = int64_t(width) * std::min(width, 2 * leading) + 32;
    for (const auto& [row_cell, column_cell, column_cells, left, right, offset] : tables) {
        job.tables.push_back({row_cell.data(), column_cell ? column_cell->data() : nullptr, column_cells,
                              left.data(), right.data(), int64_t(left.size()), int64_t(right.size()),
                              offset});
        row_cost += 16 * left.size() * right.size();
    }

    std::vector<Accumulator> parts;
    parts.reserve(threads);
    for (int thread = 0; thread < threads; ++thread) parts.emplace_back(job);
    int64_t share = (n + threads - 1) / threads;
    int64_t slice_rows = TILE * (1 + (extended ? 200'000 : 1'000'000) / row_cost);
    run_slices(threads, [&](int thread, int64_t slice) {
        int64_t begin = thread * share + slice * slice_rows, end = std::min(n, (thread + 1) * share);
        parts[thread].add_rows(begin, std::min(end, begin + slice_rows));
        return begin + slice_rows < end;
    });

    double log_weights = 0;
    Planes total = planes(gram);
    std::fill_n(range.data(), range.size() / 2, INFINITY);
    std::fill_n(range.data() + range.size() / 2, range.size() / 2, -INFINITY);
    for (const Accumulator& part : parts) {
        collect(job, part, total, planes(table_sums), range.data());
        log_weights += part.log_weights.hi;
    }
    mirror(job, total);
    return log_weights;
}

Registration registered([](nb::module_& module) { module.def("cross_products", &cross_products); });

}  // namespace
