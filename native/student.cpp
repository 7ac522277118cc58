// Tail areas of Student's t, many at a time. The twin is lineal/kernels/student.py.
#include <cmath>

#include "binding.hpp"

namespace {

void t_tails(In<double> ts, In<double> dfs, In<double> betas, Out<double> out) {
    nb::gil_scoped_release released;
    for (int64_t first = 0, n = ts.size(); first < n; first += LANES) {
        Vec t = gather([&](int k) { return ts.data()[std::min(first + k, n - 1)]; });
        Vec df = gather([&](int k) { return dfs.data()[std::min(first + k, n - 1)]; });
        df = ((df >= 1) & (df < double(betas.size()))) ? df : splat(1);  // the caller redoes these
        Vec near = t * t / (df + t * t), far = df / (df + t * t), half = splat(0.5);
        Bits central = t * t * (df + 2) < 3 * df;
        Vec a = central ? half : df / 2, b = central ? df / 2 : half, x = central ? near : far;
        // Successive numerators and denominators of the continued fraction, by Wallis' recurrence.
        Vec top0 = splat(1), bottom0 = top0, top = top0, bottom = 1 - (a + b) * x / (a + 1);
        for (double m = 1; m < 200; ++m) {
            Vec c = a + 2 * m, unit = x / ((c - 1) * c * (c + 1));
            Vec even = m * (b - m) * (c + 1) * unit, odd = -(a + m) * (a + b + m) * (c - 1) * unit;
            top0 = top + even * top0, bottom0 = bottom + even * bottom0;
            top = top0 + odd * top, bottom = bottom0 + odd * bottom;
            Vec now = top * bottom0, before = top0 * bottom;
            Bits moving = (now > before * (1 + 4e-15)) | (before > now * (1 + 4e-15));
            for (int k = 1; k < LANES; ++k) moving[0] |= moving[k];
            if (!moving[0]) break;
        }
        Vec fraction = top / (bottom * a), ratio = t * t / df;
        for (int64_t k = 0; k < std::min<int64_t>(LANES, n - first); ++k) {
            double front = std::exp(-0.5 * df[k] * std::log(1 + ratio[k])) * std::sqrt(near[k]);
            double area = front * fraction[k] / betas.data()[int64_t(df[k])];
            out.data()[first + k] = central[k] ? 1 - area : area;
        }
    }
}

Registration registered([](nb::module_& module) { module.def("t_tails", &t_tails); });

}  // namespace
