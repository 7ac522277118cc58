// Reading NumPy arrays of any numeric type and layout in place.
#pragma once

#include "binding.hpp"

using AnyArray = nb::ndarray<nb::ro, nb::device::cpu>;

struct Column {
    const char* data;
    int64_t stride;  // in bytes
    nb::dlpack::dtype type;
};

// The columns of one- and two-dimensional arrays, side by side.
inline std::vector<Column> columns_of(const std::vector<AnyArray>& arrays) {
    std::vector<Column> columns;
    for (const AnyArray& array : arrays) {
        const char* data = static_cast<const char*>(array.data());
        int64_t item = array.itemsize(), count = array.ndim() == 2 ? array.shape(1) : 1;
        for (int64_t j = 0; j < count; ++j)
            columns.push_back(
                {data + (j ? j * array.stride(1) * item : 0), array.stride(0) * item, array.dtype()});
    }
    return columns;
}

// Call visit(T{}) with the C++ type of a column's items.
template <class Visit>
INLINE void with_type(const Column& column, Visit visit) {
    using Code = nb::dlpack::dtype_code;
    int bits = column.type.bits;
    switch (Code(column.type.code)) {
        case Code::Float:
            return bits == 64 ? visit(double{}) : visit(float{});
        case Code::Int:
            if (bits >= 32) return bits == 64 ? visit(int64_t{}) : visit(int32_t{});
            return bits == 16 ? visit(int16_t{}) : visit(int8_t{});
        default:
            if (bits >= 32) return bits == 64 ? visit(uint64_t{}) : visit(uint32_t{});
            return bits == 16 ? visit(uint16_t{}) : visit(uint8_t{});
    }
}
