// A float64 matrix times a double-double vector. The twin is in lineal/kernels/extended_product.py.
#include "binding.hpp"

namespace {

// The matrix is stored as lines (its rows, or its columns), and line i has the entries from
// starts[i]. Without `indices` every line is full. With `along_lines`, out[i] is line i times the
// vector. Otherwise `out` is the sum of the lines, each times its entry of the vector.
void extended_product(In<int64_t> starts, std::optional<In<int32_t>> indices, In<double> values,
                      bool along_lines, In<double> vector, Out<double> out) {
    const int64_t *start = starts.data(), lines = starts.size() - 1;
    const int32_t* index = indices ? indices->data() : nullptr;
    const double* value = values.data();
    const Planes from = planes(vector), to = planes(out);
    int64_t line = 0;
    run_slices(1, [&](int, int64_t) {
        for (int64_t work = 0; line < lines && work < 2'000'000; ++line) {
            const int64_t first = start[line], last = start[line + 1];
            DoubleDouble<double> sum{0, 0};
            for (int64_t k = first; k < last; ++k) {
                const int64_t place = index ? index[k] : k - first;
                const DoubleDouble<double> entry{value[k], 0};
                if (along_lines) sum = sum + entry * from.get(place);
                else to.add(place, entry * from.get(line));
            }
            if (along_lines) to.set(line, sum);
            work += 1 + last - first;
        }
        return line < lines;
    });
}

Registration registered([](nb::module_& module) {
    using nb::arg;
    module.def("extended_product", &extended_product, arg(), arg().none(), arg(), arg(), arg(), arg());
});

}  // namespace
