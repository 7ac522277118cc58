// What each kernel needs to meet Python: arrays, registration, threads and Ctrl-C.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <atomic>
#include <system_error>
#include <vector>

#include "helpers.hpp"
#include "simd.hpp"

namespace nb = nanobind;

// Callers in lineal.kernels allocate the outputs and answer for every shape and index.
template <class T>
using In = nb::ndarray<const T, nb::c_contig, nb::device::cpu>;
template <class T>
using Out = nb::ndarray<T, nb::c_contig, nb::device::cpu>;

// A double-double array of shape (2, ...).
template <class Array>
Planes planes(const Array& array) {
    double* data = const_cast<double*>(array.data());
    return {data, data + array.size() / 2};
}

// A static Registration in a source file adds that file's functions to the module.
struct Registration {
    using Bind = void (*)(nb::module_&);
    static std::vector<Bind>& all() {
        static std::vector<Bind> binds;
        return binds;
    }
    explicit Registration(Bind bind) { all().push_back(bind); }
};

// Notices Ctrl-C inside a long slice of a kernel that runs on one thread.
class Patience {
   public:
    void spend(int64_t multiplications) {
        if ((spent += multiplications) < 10'000'000) return;
        spent = 0;
        nb::gil_scoped_acquire held;
        if (PyErr_CheckSignals() != 0) throw nb::python_error();
    }

   private:
    int64_t spent = 0;
};

// Call step(thread, slice) for slice = 0, 1, ... on each thread until it returns false, with the
// GIL released. Ctrl-C is noticed between slices, so a slice should take some milliseconds.
template <class Step>
void run_slices(int threads, Step step) {
    std::atomic<bool> interrupted{false};
    {
        nb::gil_scoped_release released;
        const Helper::Work work = [&](int thread) {
            for (int64_t slice = 0; !interrupted && step(thread, slice); ++slice) {
                if (thread != 0) continue;
                nb::gil_scoped_acquire held;
                if (PyErr_CheckSignals() != 0) interrupted = true;
            }
        };
        struct Others : std::vector<std::shared_ptr<Helper>> {
            ~Others() {  // even after an exception, since they use this function's variables
                for (auto& other : *this) other->wait();
            }
        } others;
        others.reserve(threads);
        int started = 1;
        try {
            for (; started < threads; ++started) others.push_back(Helper::start(work, started));
        } catch (const std::system_error&) {  // out of threads: this one takes the other shares
        }
        work(0);
        for (int thread = started; thread < threads; ++thread) work(thread);
    }
    if (interrupted) throw nb::python_error();
}
