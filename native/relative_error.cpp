// Holds bounds on errors against their coefficients. The twin is in lineal/kernels/relative_error.py.
#include <cmath>

#include "binding.hpp"

namespace {

constexpr double tiny = 1e-280, lost_in_rounding = 1e-15, perfect_yardstick = 1e-8;
constexpr size_t sampled = 200;

// The lower quartile of the effects that are not 0, or the residuals' deviation if that is less.
double typical_effect(double* effects, size_t size, double residual, double target, double rows) {
    double typical = 0;
    if (size) {
        const size_t stride = size / sampled | 1;
        size_t count = 0;
        for (size_t j = 0; j < size; j += stride) effects[count++] = effects[j];
        std::nth_element(effects, effects + count / 4, effects + count);
        typical = effects[count / 4];
    }
    const double df_resid = rows - size;
    if (df_resid > 0) {
        const double sigma = residual / std::sqrt(df_resid);
        if (sigma < typical || !size) typical = sigma;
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
    std::vector<double> effects(width), per_length(width), per_unit(width);
    for (size_t j = 0; j < width; ++j) per_unit[j] = 1 / unit[j];
    for (size_t k = 0; k < count; ++k) {
        const double *slope = slopes.data() + k * width, *error = errors.data() + k * width;
        const double* length = lengths.data() + (lengths.size() > width ? k * width : 0);
        const double* pull = l1 ? l1->data() + k * width : nullptr;
        const double* figure = figures.data() + k;
        const double residual = figure[0], target = figure[count];

        if (k == 0 || lengths.size() > width)
            for (size_t j = 0; j < width; ++j) per_length[j] = 1 / length[j];
        double largest = 0;
        size_t size = 0;
        for (size_t j = 0; j < width; ++j) {
            const double effect = std::abs(slope[j]) * length[j];
            effects[size] = effect, size += effect > 0;
            largest = std::max(largest, std::abs(slope[j]) * unit[j]);
        }
        const double typical = typical_effect(effects.data(), size, residual, target, rows - (mean != nullptr));
        const double cap = largest > 0 ? largest : INFINITY;
        const double deviation = residual / std::sqrt(rows);

        double worst = 0, moved = 0, intercept_floor = typical;
        for (size_t j = 0; j < width; ++j) {
            if (length[j] == 0 || (error[j] == 0 && slope[j] == 0)) continue;
            double floor = std::min(typical * per_length[j], cap * per_unit[j]);
            if (pull) floor = std::max(floor, std::min(pull[j] * per_length[j], deviation) * per_length[j]);
            // A NaN in either must reach the result, and std::max keeps only one that comes first.
            const double yardstick = std::max(std::abs(slope[j]), floor) + (floor != floor ? floor : tiny);
            if (!(error[j] <= worst * yardstick)) worst = worse(worst, error[j] / yardstick);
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
