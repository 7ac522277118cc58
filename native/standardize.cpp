// Centres and scales the products of shifted columns. The twin is in lineal/kernels/standardize.py.
#include <cmath>

#include "binding.hpp"

namespace {

constexpr double least_variance = 1e-3, clear_of_rounding = 1e4, epsilon = 0x1p-52;

// `figures` gets a row each for the mean squares, the means, the rounding and which columns vary.
bool standardize(In<double> sums, In<double> origins, In<double> low, In<double> high,
                 In<double> precisions, In<double> error_bound, bool intercept, Out<double> products,
                 Out<double> figures, Out<int64_t> shifts) {
    const size_t count = origins.size(), width = products.shape(1), stride = count + 1;
    const double *sum = sums.data(), weight = sum[0];
    double* figure = figures.data();
    std::vector<double> scale(count), shifted_mean(count), uncentred(count);
    for (size_t j = 0; j < count; ++j) {
        shifted_mean[j] = sum[1 + j] / weight;
        double squares = sum[(1 + j) * (stride + 1)] / weight;
        double variance = squares - shifted_mean[j] * shifted_mean[j];
        const double mean = origins.data()[j] + shifted_mean[j];
        const double noise = clear_of_rounding * precisions.data()[j] * origins.data()[j];
        bool is_live = low.data()[j] < high.data()[j];
        if (is_live && variance <= least_variance * squares + noise * noise) return false;
        if (!intercept) {
            uncentred[j] = mean;
            variance += mean * mean;
            squares += mean * mean;
            is_live = is_live || low.data()[j] != 0;
        }
        int shift = 0;
        if (is_live) std::frexp(std::sqrt(std::abs(variance)), &shift);
        scale[j] = std::ldexp(double(is_live), -shift);
        shifts.data()[j] = shift;
        const double bound = error_bound.data()[1 + j];
        figure[j] = variance * scale[j] * scale[j];
        figure[count + j] = intercept ? std::ldexp(mean, -shift) : 0;
        figure[2 * count + j] = std::sqrt(bound * bound / weight + 2 * epsilon * squares) * scale[j];
        figure[3 * count + j] = is_live;
    }
    for (size_t i = 0; i < count; ++i) {
        const double *row = sum + (1 + i) * stride + 1, factor = scale[i] / weight;
        const double total = sum[1 + i], level = uncentred[i] * weight;
        double* out = products.data() + i * width;
        for (size_t j = 0; j < width; ++j)
            out[j] = (row[j] - total * shifted_mean[j] + level * uncentred[j]) * factor * scale[j];
    }
    return true;
}

Registration registered([](nb::module_& module) { module.def("standardize", &standardize); });

}  // namespace
