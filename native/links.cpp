// Products with the links between two crossed factors. The twins are in lineal/kernels/links.py.
#include "binding.hpp"

namespace {

// Level l has the links starts[l] to starts[l + 1], each a column and `size` values.
struct Links {
    const int64_t* starts;
    const int32_t* columns;
    const double* values;
    int64_t levels, size;

    Links(In<int64_t> starts, In<int32_t> columns, In<double> values)
        : starts(starts.data()),
          columns(columns.data()),
          values(values.data()),
          levels(starts.size() - 1),
          size(values.shape(1)) {}

    // Call visit(level, first link, end) for every level, and notice Ctrl-C on the way.
    template <class Visit>
    void each(Visit visit) const {
        Patience patience;
        nb::gil_scoped_release released;
        for (int64_t l = 0; l < levels; ++l) {
            const int64_t count = starts[l + 1] - starts[l];
            visit(l, starts[l], starts[l + 1]);
            patience.spend(count * count * size);
        }
    }
};

// out -= Σ Bᵀ K B, where `blocks` has the shape (size, size, levels).
void subtract_link_products(In<int64_t> starts, In<int32_t> columns, In<double> values,
                            In<double> blocks, Out<double> out) {
    const Links links(starts, columns, values);
    const int64_t size = links.size, width = out.shape(1);
    links.each([&](int64_t l, int64_t first, int64_t end) {
        for (int64_t i = first; i < end; ++i) {
            double* row = out.data() + links.columns[i] * width;
            for (int64_t b = 0; b < size; ++b) {
                double left = 0;
                for (int64_t a = 0; a < size; ++a)
                    left += links.values[i * size + a] * blocks.data()[(a * size + b) * links.levels + l];
                for (int64_t j = first; j < end; ++j)
                    row[links.columns[j]] -= left * links.values[j * size + b];
            }
        }
    });
}

// out += B R Bᵀ for each level, where `out` has the shape (size, size, levels).
void add_link_quadratics(In<int64_t> starts, In<int32_t> columns, In<double> values,
                         In<double> matrix, Out<double> out) {
    const Links links(starts, columns, values);
    const int64_t size = links.size, width = matrix.shape(1);
    links.each([&](int64_t l, int64_t first, int64_t end) {
        for (int64_t i = first; i < end; ++i) {
            const double* row = matrix.data() + links.columns[i] * width;
            for (int64_t b = 0; b < size; ++b) {
                double right = 0;
                for (int64_t j = first; j < end; ++j)
                    right += row[links.columns[j]] * links.values[j * size + b];
                for (int64_t a = 0; a < size; ++a)
                    out.data()[(a * size + b) * links.levels + l] += links.values[i * size + a] * right;
            }
        }
    });
}

Registration registered([](nb::module_& module) {
    module.def("subtract_link_products", &subtract_link_products);
    module.def("add_link_quadratics", &add_link_quadratics);
});

}  // namespace
