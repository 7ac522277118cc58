// Holds bounds on errors against their coefficients. The twin is in lineal/kernels/relative_error.py.
#include <cmath>

#include "binding.hpp"

namespace {

constexpr double tiny = 1e-280, lost_in_rounding = 1e-15, perfect_yardstick = 1e-8;
constexpr size_t sampled = 200;

// The lower quartile of the effects that are not 0, or the residuals' deviation if that is less.
double typical_effect(std::vector<double>& effects, double residual, double target, double rows) {
    double typical = 0;
    if (!effects.empty()) {
        const size_t stride = effects.size() / sampled | 1;
        size_t count = 0;
        for (size_t j = 0; j < effects.size(); j += stride) effects[count++] = effects[j];
        const auto quartile = effects.begin() + count / 4;
        std::nth_element(effects.begin(), quartile, effects.begin() + count);
        typical = *quartile;
    }
    const double df_resid = rows - effects.size();
    if (df_resid > 0) {
        const double sigma = residual / std::sqrt(df_resid);
        if (sigma < typical || effects.empty()) typical = sigma;
    }
    return typical <= lost_in_rounding * target ? perfect_yardstick * target : typical;
}

// Unlike std::max, it keeps a NaN.
double worse(double a, double b) { return a >= b || a != a ? a : b; }

// `figures` has a row each for the residual, the target, the intercept and the intercept's error.
void relative_error(In<double> slopes, In<double> errors, In<double> lengths, In<double> units,
                    std::optional<In<double>> means, std::optional<In<double>> l1,
                    In<double> figures, double rows, bool follows_slopes, Out<double> out) {
    const size_t count = out.size(), width = units.size();
    const double *unit = units.data(), *mean = means ? means->data() : nullptr;
    std::vector<double> effects;
    for (size_t k = 0; k < count; ++k) {
        const double *slope = slopes.data() + k * width, *error = errors.data() + k * width;
        const double* length = lengths.data() + (lengths.size() > width ? k * width : 0);
        const double* pull = l1 ? l1->data() + k * width : nullptr;
        const double* figure = figures.data() + k;
        const double residual = figure[0], target = figure[count];

        double largest = 0;
        effects.clear();
        for (size_t j = 0; j < width; ++j) {
            const double effect = std::abs(slope[j]) * length[j];
            if (effect > 0) effects.push_back(effect);
            largest = std::max(largest, std::abs(slope[j]) * unit[j]);
        }
        const double typical = typical_effect(effects, residual, target, rows - (mean != nullptr));
        const double deviation = residual / std::sqrt(rows);

        double worst = 0, moved = 0, intercept_floor = typical;
        for (size_t j = 0; j < width; ++j) {
            if (length[j] == 0 || (error[j] == 0 && slope[j] == 0)) continue;
            double floor = typical / length[j];
            if (largest > 0 && largest < floor * unit[j]) floor = largest / unit[j];
            if (pull) floor = std::max(floor, std::min(pull[j] / length[j], deviation) / length[j]);
            worst = worse(worst, error[j] / (worse(std::abs(slope[j]), floor) + tiny));
            if (!mean) continue;
            moved += (mean[j] * error[j]) * (mean[j] * error[j]);
            if (slope[j] != 0) intercept_floor = std::max(intercept_floor, std::abs(mean[j]) * floor);
        }
        if (mean) {
            const double off = figure[3 * count] + (follows_slopes ? std::sqrt(moved) : 0);
            worst = worse(worst, off / (worse(std::abs(figure[2 * count]), intercept_floor) + tiny));
        }
        out.data()[k] = worst;
    }
}

Registration registered([](nb::module_& module) {
    using nb::arg;
    module.def("relative_error", &relative_error, arg(), arg(), arg(), arg(), arg().none(),
               arg().none(), arg(), arg(), arg(), arg());
});

}  // namespace
