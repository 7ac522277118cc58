// Reading a SciPy matrix that is stored by rows or by columns.
#pragma once

#include "binding.hpp"

using Compressed = std::tuple<In<int64_t>, In<int32_t>, In<double>>;  // starts, indices, values

constexpr int64_t AHEAD = 16;  // entries between asking for a cache line and using it

// Where a thread's share begins, among `count` spans with these starts.
inline int64_t share_of(const int64_t* starts, int64_t count, int thread, int threads) {
    if (thread == threads) return count;
    return std::lower_bound(starts, starts + count, starts[count] * thread / threads) - starts;
}

struct Matrix {
    const int64_t* starts;
    const int32_t* at;
    const double* values;
    int64_t count;  // of rows; of columns, if it is stored by columns

    explicit Matrix(const Compressed& parts)
        : starts(std::get<0>(parts).data()), at(std::get<1>(parts).data()),
          values(std::get<2>(parts).data()), count(std::get<0>(parts).size() - 1) {}
};
