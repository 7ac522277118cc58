// Coordinate descent on a Gram matrix. The twin is lineal/kernels/coordinate_descent.py.
#include <cmath>

#include "binding.hpp"

namespace {

struct Descent {
    const double *gram, *l1, *l2;
    double *coef, *slope;
    int64_t p;
    bool positive;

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
            for (int64_t k = 0; k < p; ++k) slope[k] -= step * row[k];
            largest = std::max(largest, std::abs(step));
        }
        return largest;
    }

    double gap(const double* cross) const {
        double rss = cross[p], size = 1, lasso = 0, work = 0, shrink = 1;
        for (int64_t j = 0; j < p; ++j) size += std::abs(coef[j]);
        for (int64_t j = 0; j < p; ++j) {
            double descent = slope[j] - l2[j] * coef[j], bound = l1[j] + 0x1p-49 * size;
            rss -= coef[j] * (cross[j] + descent);
            lasso += l1[j] * std::abs(coef[j]);
            work += coef[j] * descent;
            if ((positive ? descent : std::abs(descent)) > bound) shrink = std::min(shrink, bound / std::abs(descent));
        }
        return (1 - shrink) * (1 - shrink) * std::abs(rss) / 2 + std::abs(lasso - shrink * work);
    }
};

std::tuple<double, int64_t> coordinate_descent(In<double> gram, In<double> cross, In<double> l1,
                                               In<double> l2, bool positive, double tolerance,
                                               int64_t most, int64_t period, Out<double> coef,
                                               Out<double> slope) {
    Descent descent{gram.data(), l1.data(), l2.data(), coef.data(), slope.data(), int64_t(coef.size()), positive};
    double gap = INFINITY, first = 0;
    int64_t sweeps = 0;
    bool all = true;
    run_slices(1, [&](int, int64_t) {
        for (int64_t work = 0; work < 10'000'000; work += 1 + descent.p * descent.p) {
            double step = descent.sweep(all);
            if (all) first = step, gap = descent.gap(cross.data());
            if (++sweeps >= most || gap <= tolerance) return false;
            all = step <= 0.1 * first || sweeps % period == 0;
        }
        return true;
    });
    return {gap, sweeps};
}

Registration registered([](nb::module_& module) { module.def("coordinate_descent", &coordinate_descent); });

}  // namespace
