// The elastic net on a Gram matrix. The twin is lineal/kernels/elastic_net.py.
#include <cmath>

#include "binding.hpp"
#include "vectors.hpp"

namespace {

constexpr double JITTER = 1e-11;  // on the diagonal, so that redundant columns have a factor too

struct Descent {
    const double *gram, *l1, *l2;
    double *coef, *slope;
    int64_t p;
    bool positive;
    int64_t work = 0;  // multiplications so far

    // Returns the largest step. Without `all`, coefficients that are 0 stay so.
    double sweep(bool all) {
        double largest = 0;
        for (int64_t j = 0; j < p; ++j) {
            const double* row = gram + j * p;
            if (row[j] == 0 || (!all && coef[j] == 0)) continue;
            double descent = slope[j] + row[j] * coef[j];
            double excess = (positive ? descent : std::abs(descent)) - l1[j];
            double next = excess > 0 ? std::copysign(excess, descent) / (row[j] + l2[j]) : 0;
            double step = next - coef[j];
            if (step == 0) continue;
            coef[j] = next;
            add_times(slope, -step, row, p);
            work += p;
            largest = std::max(largest, std::abs(step));
        }
        return largest;
    }

    double gap(const double* cross) const {
        double rss = cross[p], size = 1, lasso = 0, gain = 0, shrink = 1;
        for (int64_t j = 0; j < p; ++j) size += std::abs(coef[j]);
        for (int64_t j = 0; j < p; ++j) {
            double descent = slope[j] - l2[j] * coef[j], bound = l1[j] + 0x1p-49 * size;
            rss -= coef[j] * (cross[j] + descent);
            lasso += l1[j] * std::abs(coef[j]);
            gain += coef[j] * descent;
            if ((positive ? descent : std::abs(descent)) > bound) shrink = std::min(shrink, bound / std::abs(descent));
        }
        return (1 - shrink) * (1 - shrink) * std::abs(rss) / 2 + std::abs(lasso - shrink * gain);
    }
};

// The Cholesky factor of the active columns' products, which columns can join and leave.
class ActiveSet {
   public:
    std::vector<int64_t> columns;

    void clear() { columns.clear(), factor.clear(); }

    // False if the column is all but a combination of those that were there.
    bool append(const Descent& net, int64_t j) {
        const int64_t m = columns.size();
        factor.resize(start(m + 1));
        double *row = factor.data() + start(m), square = net.gram[j * net.p + j] + net.l2[j];
        for (int64_t i = 0; i < m; ++i) row[i] = net.gram[j * net.p + columns[i]];
        forward(row);
        double pivot = square - dot(row, row, m);
        row[m] = std::sqrt(std::max(pivot, 0.0) + JITTER * square);
        columns.push_back(j);
        return pivot > 1e-8 * square;
    }

    // Each later row moves up, and Givens rotations take away the entry that it has too many.
    void remove(int64_t k) {
        const int64_t m = columns.size();
        rotations.resize(m);
        for (int64_t i = k + 1; i < m; ++i) {
            double *from = factor.data() + start(i), *to = factor.data() + start(i - 1), carried = from[k];
            std::copy_n(from, k, to);
            for (int64_t j = k; j < i - 1; ++j) {
                auto [c, s] = rotations[j];
                double next = from[j + 1];
                to[j] = c * carried + s * next, carried = c * next - s * carried;
            }
            double length = std::sqrt(carried * carried + from[i] * from[i]);
            rotations[i - 1] = {carried / length, from[i] / length};
            to[i - 1] = length;
        }
        columns.erase(columns.begin() + k);
        factor.resize(start(m - 1));
    }

    void solve(double* x) const {
        forward(x);
        for (int64_t i = columns.size(); i-- > 0;) {
            const double* row = factor.data() + start(i);
            add_times(x, -(x[i] /= row[i]), row, i);
        }
    }

   private:
    std::vector<double> factor;  // the lower triangle, row by row
    std::vector<std::pair<double, double>> rotations;

    static int64_t start(int64_t row) { return row * (row + 1) / 2; }

    void forward(double* x) const {
        for (size_t i = 0; i < columns.size(); ++i) {
            const double* row = factor.data() + start(i);
            x[i] = (x[i] - dot(row, x, i)) / row[i];
        }
    }
};

// Minimises at one penalty after another, keeping the factor for as long as it serves.
class Search {
   public:
    int64_t iterations = 0;

    Search(Descent& net, const double* cross) : net(net), cross(cross), signs(net.p) { renew_slope(); }

    void forget_factor() { active.clear(), factored = false; }

    double minimise(double tolerance, int64_t sweeps) {
        if (!factored) {
            if (double gap = sweep_while_cheaper(tolerance, sweeps); gap <= tolerance) return gap;
            for (int64_t j = 0; j < net.p; ++j)
                if ((signs[j] = (net.coef[j] > 0) - (net.coef[j] < 0))) active.append(net, j), spend_a_solve();
            factored = true;
        }
        double gap = INFINITY, best = INFINITY, lowest = INFINITY;
        for (int64_t stalls = 0, round = 0; stalls < 4 && round < 200 + 20 * net.p; ++round, ++iterations) {
            step_to_minimum();
            renew_slope();
            gap = net.gap(cross);
            double now = objective();
            stalls = gap < best / 2 || now < lowest - 1e-15 * cross[net.p] ? 0 : stalls + 1;
            best = std::min(best, gap), lowest = std::min(lowest, now);
            if (!admit_violators() && gap <= tolerance) break;
        }
        return gap;
    }

   private:
    Descent& net;
    const double* cross;
    ActiveSet active;
    std::vector<double> signs, wanted, step;
    bool factored = false;
    Patience patience;

    void spend_a_solve() { patience.spend(active.columns.size() * active.columns.size()); }

    void renew_slope() {
        std::copy_n(cross, net.p, net.slope);
        for (int64_t j = 0; j < net.p; ++j)
            if (net.coef[j] != 0) add_times(net.slope, -net.coef[j], net.gram + j * net.p, net.p);
    }

    double objective() const {
        double sum = 0;
        for (int64_t j = 0; j < net.p; ++j)
            sum += net.l1[j] * std::abs(net.coef[j]) +
                   net.coef[j] * (net.l2[j] * net.coef[j] - cross[j] - net.slope[j]) / 2;
        return sum;
    }

    // At least `sweeps` whole sweeps; then more, until they have cost what a factor would.
    double sweep_while_cheaper(double tolerance, int64_t sweeps) {
        net.work = 0;
        for (int64_t count = 1;; ++count) {
            double first = net.sweep(true), gap = net.gap(cross);
            ++iterations;
            patience.spend(net.p * net.p);
            double m = net.p - std::count(net.coef, net.coef + net.p, 0.0);
            if (gap <= tolerance || first == 0 || (count >= sweeps && net.work > m * m * m / 6)) return gap;
            for (int k = 0; count >= sweeps && k < 8 && net.sweep(false) > 0.1 * first; ++k) ++iterations;
        }
    }

    // Go to the minimum with these signs, dropping each coefficient that reaches 0 on the way.
    void step_to_minimum() {
        wanted.clear();
        for (int64_t j : active.columns)
            wanted.push_back(net.slope[j] - net.l2[j] * net.coef[j] - net.l1[j] * signs[j]);
        while (!wanted.empty()) {
            step = wanted;
            active.solve(step.data()), spend_a_solve();
            double length = 1;
            int64_t leaving = -1;
            for (size_t i = 0; i < step.size(); ++i) {
                int64_t j = active.columns[i];
                if (step[i] * signs[j] < 0 && std::abs(net.coef[j]) < length * std::abs(step[i]))
                    length = std::abs(net.coef[j] / step[i]), leaving = i;
            }
            for (size_t i = 0; i < step.size(); ++i) {
                int64_t j = active.columns[i];
                net.coef[j] = signs[j] * std::max(0.0, signs[j] * (net.coef[j] + length * step[i]));
                wanted[i] *= 1 - length;
            }
            if (leaving < 0) return;
            net.coef[active.columns[leaving]] = signs[active.columns[leaving]] = 0;
            active.remove(leaving), wanted.erase(wanted.begin() + leaving);
        }
    }

    // Let in the columns whose gradient most exceeds their penalty. False if there are none.
    bool admit_violators() {
        double size = 1;
        for (int64_t j : active.columns) size += std::abs(net.coef[j]);
        std::vector<std::pair<double, int64_t>> violators;
        for (int64_t j = 0; j < net.p; ++j) {
            double excess = (net.positive ? net.slope[j] : std::abs(net.slope[j])) - net.l1[j];
            if (!signs[j] && excess > 0x1p-49 * size && net.gram[j * net.p + j] > 0)
                violators.push_back({-excess, j});
        }
        std::sort(violators.begin(), violators.end());
        violators.resize(std::min(violators.size(), 8 + active.columns.size() / 16));
        for (auto [excess, j] : violators) {
            signs[j] = net.slope[j] > 0 ? 1 : -1;
            spend_a_solve();
            if (!active.append(net, j)) break;
        }
        return !violators.empty();
    }
};

int64_t elastic_net(In<double> gram, In<double> cross, In<double> l1, In<double> l2, bool positive,
                    double tolerance, int64_t sweeps, Out<double> coef, Out<double> gaps) {
    const int64_t p = gram.shape(0), count = gaps.size();
    std::vector<double> slope(p);
    Descent net{gram.data(), l1.data(), l2.data(), coef.data(), slope.data(), p, positive};
    Search search(net, cross.data());
    run_slices(1, [&](int, int64_t i) {
        if (i > 0) {
            std::copy_n(net.coef, p, net.coef + p);
            if (!std::equal(net.l2, net.l2 + p, net.l2 + p)) search.forget_factor();
            net.coef += p, net.l1 += p, net.l2 += p;
        }
        gaps.data()[i] = search.minimise(tolerance, sweeps);
        return i + 1 < count;
    });
    return search.iterations;
}

Registration registered([](nb::module_& module) { module.def("elastic_net", &elastic_net); });

}  // namespace
