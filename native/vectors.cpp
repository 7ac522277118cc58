// A step along a vector, in one pass. The twin is in lineal/kernels/vectors.py.
#include "vectors.hpp"

#include "binding.hpp"

namespace {

void add_multiple(Out<double> total, double factor, In<double> vector) {
    add_times(total.data(), factor, vector.data(), total.size());
}

Registration registered([](nb::module_& module) { module.def("add_multiple", &add_multiple); });

}  // namespace
