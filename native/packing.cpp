// Shifts and scales columns into a tile's z. The twin is in lineal/kernels/packing.py.
#include "columns.hpp"

namespace {

using Matrix = nb::ndarray<double, nb::ndim<2>, nb::device::cpu>;

// Fills z from column `first` on with the `count` columns of a float64 array.
void pack_array(const AnyArray& array, int64_t count, int64_t first, const double* scale,
                const double* shift, Matrix& z) {
    const char* from = static_cast<const char*>(array.data());
    const int64_t rows = z.shape(0), down = array.stride(0) * 8;
    const int64_t across = array.ndim() == 2 ? array.stride(1) * 8 : 0;
    const int64_t z_down = z.stride(0), z_across = z.stride(1);
    double* to = z.data() + first * z_across;
    scale += first, shift += first;
    if (across == 8 && z_across == 1) {
        for (int64_t i = 0; i < rows; ++i) {
            const char* row = from + i * down;
            double* __restrict out = to + i * z_down;
            for (int64_t j = 0; j < count; ++j) out[j] = load<double>(row + 8 * j) * scale[j] - shift[j];
        }
        return;
    }
    for (int64_t j = 0; j < count; ++j) {
        const char* column = from + j * across;
        double* __restrict out = to + j * z_across;
        const double factor = scale[j], less = shift[j];
        if (down == 8 && z_down == 1)
            for (int64_t i = 0; i < rows; ++i) out[i] = load<double>(column + 8 * i) * factor - less;
        else
            for (int64_t i = 0; i < rows; ++i)
                out[i * z_down] = load<double>(column + i * down) * factor - less;
    }
}

void shift_columns(const std::vector<AnyArray>& arrays, In<double> scale, In<double> shift, Matrix z) {
    nb::gil_scoped_release released;
    int64_t first = 1;
    for (const AnyArray& array : arrays) {
        const int64_t count = array.ndim() == 2 ? array.shape(1) : 1;
        pack_array(array, count, first, scale.data(), shift.data(), z);
        first += count;
    }
}

Registration registered([](nb::module_& module) { module.def("shift_columns", &shift_columns); });

}  // namespace
