// Coordinate descent on the columns themselves. The twin is lineal/kernels/elastic_net.py.
#include <cmath>

#include "binding.hpp"
#include "vectors.hpp"

namespace {

constexpr int DEPTH = 5;  // sweeps between extrapolations

// Column j is x - mean root, and has length 1. The residual is kept without the means' part, which
// is then one number: a step touches only the column's own entries.
struct ColumnDescent {
    const int64_t* starts;
    const int32_t* rows;  // null for dense columns
    const double *values, *means, *root, *l1, *l2;
    double *coef, *residual;
    int64_t n, p;
    bool positive;
    double level = 0;  // root . residual

    INLINE double slope(int64_t j) const {
        const int64_t begin = starts[j], end = starts[j + 1];
        if (!rows) return dot(values + begin, residual, n);
        double even = -means[j] * level, odd = 0;
        int64_t k = begin;
        for (; k + 1 < end; k += 2) {
            even = mul_add(values[k], residual[rows[k]], even);
            odd = mul_add(values[k + 1], residual[rows[k + 1]], odd);
        }
        return even + (k < end ? mul_add(values[k], residual[rows[k]], odd) : odd);
    }

    INLINE void update(int64_t j) {
        double descent = slope(j) + coef[j], excess = (positive ? descent : std::abs(descent)) - l1[j];
        double next = excess > 0 ? std::copysign(excess, descent) / (1 + l2[j]) : 0, step = coef[j] - next;
        if (step == 0) return;
        coef[j] = next, level += step * means[j];
        if (!rows) return add_times(residual, step, values + starts[j], n);
        for (int64_t k = starts[j], end = starts[j + 1]; k < end; ++k)
            residual[rows[k]] = mul_add(step, values[k], residual[rows[k]]);
    }

    double gap() const {
        double rss = dot(residual, residual, n) - level * level, size = 1, lasso = 0, gain = 0, shrink = 1;
        for (int64_t j = 0; j < p; ++j) size += std::abs(coef[j]);
        for (int64_t j = 0; j < p; ++j) {
            double descent = slope(j) - l2[j] * coef[j], bound = l1[j] + 0x1p-49 * size;
            rss += l2[j] * coef[j] * coef[j], lasso += l1[j] * std::abs(coef[j]), gain += coef[j] * descent;
            if ((positive ? descent : std::abs(descent)) > bound) shrink = std::min(shrink, bound / std::abs(descent));
        }
        return (1 - shrink) * (1 - shrink) * std::abs(rss) / 2 + std::abs(lasso - shrink * gain);
    }

    // Sweeps of the nonzero coefficients, then the mix of their iterates whose own step would be
    // least, if that lowers the objective (Anderson 1965; Bertrand and Massias 2021).
    void accelerate() {
        active.clear();
        for (int64_t j = 0; j < p; ++j)
            if (coef[j] != 0) active.push_back(j);
        const int64_t m = active.size(), size = m + n;
        states.resize((DEPTH + 1) * size), steps.resize(DEPTH * m);
        for (int k = 0; k < DEPTH; ++k) {
            double *state = states.data() + k * size, *step = steps.data() + k * m;
            for (int64_t i = 0; i < m; ++i) {
                double before = coef[active[i]];
                update(active[i]);
                state[i] = coef[active[i]], step[i] = state[i] - before;
            }
            std::copy_n(residual, n, state + m);
        }
        double a[DEPTH][DEPTH], mix[DEPTH], total = 0;
        for (int k = 0; k < DEPTH; ++k) {
            for (int l = 0; l <= k; ++l) a[k][l] = a[l][k] = dot(steps.data() + k * m, steps.data() + l * m, m);
            a[k][k] *= 1 + 1e-12, mix[k] = 1;
        }
        for (int k = 0; k < DEPTH; ++k)
            for (int l = 0; l < DEPTH; ++l) {
                double share = l == k ? 0 : a[l][k] / a[k][k];
                for (int c = 0; c < DEPTH; ++c) a[l][c] -= share * a[k][c];
                mix[l] -= share * mix[k];
            }
        for (int k = 0; k < DEPTH; ++k) total += mix[k] /= a[k][k];
        double *mixed = states.data() + DEPTH * size, *last = mixed - size;
        std::fill_n(mixed, size, 0.0);
        for (int k = 0; k + 1 < DEPTH; ++k) {  // the change from the last iterate, which keeps its digits
            const double *state = states.data() + k * size, share = mix[k] / total;
            for (int64_t i = 0; i < size; ++i) mixed[i] += share * (state[i] - last[i]);
        }
        double moved = dot(root, mixed + m, n);
        double change = dot(mixed + m, residual, n) + dot(mixed + m, mixed + m, n) / 2 - moved * (level + moved / 2);
        for (int64_t i = 0; i < m; ++i) {
            double next = last[i] + mixed[i];
            if (positive && next < 0) return;
            change += l1[active[i]] * (next * last[i] > 0 ? std::copysign(1.0, next) * mixed[i] : std::abs(next) - std::abs(last[i])) +
                      l2[active[i]] * mixed[i] * (last[i] + mixed[i] / 2);
        }
        if (!(change < 0)) return;
        for (int64_t i = 0; i < m; ++i) coef[active[i]] += mixed[i];
        add_times(residual, 1, mixed + m, n);
    }

    std::vector<int64_t> active{};
    std::vector<double> states{}, steps{};
};

std::tuple<double, int64_t> column_descent(In<int64_t> starts, std::optional<In<int32_t>> rows,
                                           In<double> values, In<double> means, In<double> root,
                                           In<double> l1, In<double> l2, bool positive, double tolerance,
                                           int64_t most, Out<double> coef, Out<double> residual) {
    ColumnDescent net{starts.data(), rows ? rows->data() : nullptr, values.data(), means.data(), root.data(),
                      l1.data(), l2.data(), coef.data(), residual.data(), int64_t(residual.size()),
                      int64_t(coef.size()), positive};
    double gap = INFINITY;
    int64_t sweeps = 0;
    run_slices(1, [&](int, int64_t round) {
        if (round > 0) net.accelerate(), sweeps += DEPTH;
        net.level = dot(net.root, net.residual, net.n);
        for (int64_t j = 0; j < net.p; ++j) net.update(j);
        gap = net.gap();
        return ++sweeps < most && gap > tolerance;
    });
    return {gap, sweeps};
}

Registration registered([](nb::module_& module) {
    using nb::arg;
    module.def("column_descent", &column_descent, arg(), arg().none(), arg(), arg(), arg(), arg(), arg(), arg(),
               arg(), arg(), arg(), arg());
});

}  // namespace
