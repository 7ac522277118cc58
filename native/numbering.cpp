// Numbers distinct values in order of first appearance. The twin is lineal/kernels/numbering.py.
#include <string>
#include <string_view>

#include "binding.hpp"

namespace {

// The Arrow C stream interface: https://arrow.apache.org/docs/format/CStreamInterface.html
struct ArrowSchema {
    const char *format, *name, *metadata;
    int64_t flags, n_children;
    ArrowSchema **children, *dictionary;
    void (*release)(ArrowSchema*);
    void* private_data;
};
struct ArrowArray {
    int64_t length, null_count, offset, n_buffers, n_children;
    const void** buffers;
    ArrowArray **children, *dictionary;
    void (*release)(ArrowArray*);
    void* private_data;
};
struct ArrowArrayStream {
    int (*get_schema)(ArrowArrayStream*, ArrowSchema*);
    int (*get_next)(ArrowArrayStream*, ArrowArray*);
};

// Owns an Arrow structure, which is released through its own callback.
template <class T>
struct Owned : T {
    Owned() : T{} {}
    ~Owned() {
        if (this->release) this->release(this);
    }
};

INLINE uint64_t mix(uint64_t a, uint64_t b) {
    __uint128_t product = __uint128_t(a ^ 0x9e3779b97f4a7c15) * (b ^ 0xd6e8feb86659fd93);
    return uint64_t(product) ^ uint64_t(product >> 64);
}

// Open addressing over keys of up to 16 bytes. Longer text is keyed by its hash, and compared whole.
class Numbering {
   public:
    explicit Numbering(int64_t* firsts) : firsts(firsts), slots(4096) {}
    int32_t count = 0;

    template <class Same>
    INLINE int32_t code(uint64_t a, uint64_t b, int64_t row, Same same) {
        for (size_t at = place(a, b);; at = (at + 1) & (slots.size() - 1)) {
            const Slot& slot = slots[at];
            if (slot.code < 0) return insert(at, a, b, row);
            if (slot.a == a && slot.b == b && same(slot.code)) return slot.code;
        }
    }

    void prefetch(uint64_t a, uint64_t b) const { __builtin_prefetch(&slots[place(a, b)]); }

   private:
    struct Slot {
        uint64_t a, b;
        int32_t code = -1;
    };
    int64_t* firsts;
    std::vector<Slot> slots;

    size_t place(uint64_t a, uint64_t b) const { return mix(mix(a, b), 0) & (slots.size() - 1); }

    int32_t insert(size_t at, uint64_t a, uint64_t b, int64_t row) {
        slots[at] = {a, b, count};
        firsts[count] = row;
        if (size_t(++count) * 2 > slots.size()) {
            std::vector<Slot> old(slots.size() * 2);
            old.swap(slots);
            for (const Slot& slot : old) {
                if (slot.code < 0) continue;
                for (at = place(slot.a, slot.b); slots[at].code >= 0;) at = (at + 1) & (slots.size() - 1);
                slots[at] = slot;
            }
        }
        return count - 1;
    }
};

// Values that lie close together, as years and most identifiers do, need no hashing: each has its
// own slot. Returns -1 if they do not.
int32_t factorize_close(const int64_t* value, int64_t n, int32_t* code, int64_t* firsts) {
    int64_t low = INT64_MAX, high = INT64_MIN;
    for (int64_t i = 0; i < n; ++i) low = std::min(low, value[i]), high = std::max(high, value[i]);
    if (n == 0 || uint64_t(high) - uint64_t(low) > uint64_t(n)) return -1;
    std::vector<int32_t> slots(high - low + 1, -1);
    int32_t count = 0;
    for (int64_t i = 0; i < n; ++i) {
        int32_t& slot = slots[value[i] - low];
        if (slot < 0) firsts[slot = count++] = i;
        code[i] = slot;
    }
    return count;
}

int32_t number_values(In<int64_t> values, Out<int32_t> codes, Out<int64_t> firsts) {
    nb::gil_scoped_release released;
    const int64_t *value = values.data(), n = values.size();
    int32_t* code = codes.data();
    if (int32_t count = factorize_close(value, n, code, firsts.data()); count >= 0) return count;
    Numbering numbering(firsts.data());
    for (int64_t i = 0; i < n; ++i) {
        if (numbering.count > 256) {  // with few values, repeats are chance, and this mispredicts
            if (value[i] == value[i - 1]) {
                code[i] = code[i - 1];
                continue;
            }
            if (i + 16 < n) numbering.prefetch(value[i + 16], 0);
        }
        code[i] = numbering.code(value[i], 0, i, [](int32_t) { return true; });
    }
    return numbering.count;
}

// Returns -1 unless the stream holds string views, whose 16 bytes are a length and then either up
// to 12 bytes of text, padded with zeros, or a prefix, a buffer's index and an offset.
int32_t number_text(nb::capsule capsule, Out<int32_t> codes, Out<int64_t> firsts) {
    auto* stream = static_cast<ArrowArrayStream*>(capsule.data());
    Owned<ArrowSchema> schema;
    if (stream->get_schema(stream, &schema) != 0 || std::string_view(schema.format) != "vu") return -1;
    nb::gil_scoped_release released;
    Numbering numbering(firsts.data());
    std::vector<std::string> long_texts;
    int32_t* code = codes.data();
    for (int64_t row = 0;;) {
        Owned<ArrowArray> chunk;
        if (stream->get_next(stream, &chunk) != 0) return -1;
        if (!chunk.release) return row == int64_t(codes.size()) ? numbering.count : -1;
        if (row + chunk.length > int64_t(codes.size())) return -1;
        auto* valid = static_cast<const uint8_t*>(chunk.buffers[0]);
        for (int64_t i = chunk.offset; i < chunk.offset + chunk.length; ++i, ++row) {
            const char* view = static_cast<const char*>(chunk.buffers[1]) + 16 * i;
            if (valid && !(valid[i / 8] >> (i % 8) & 1)) {
                code[row] = -1;
            } else if (uint32_t length = load<uint32_t>(view); length <= 12) {
                code[row] = numbering.code(load<uint64_t>(view), load<uint64_t>(view + 8), row,
                                           [](int32_t) { return true; });
            } else {
                auto* buffer = static_cast<const char*>(chunk.buffers[2 + load<int32_t>(view + 8)]);
                std::string_view text(buffer + load<int32_t>(view + 12), length);
                uint64_t hash = load<uint64_t>(text.data() + length - 8);
                for (uint32_t k = 0; k + 8 < length; k += 8) hash = mix(hash, load<uint64_t>(text.data() + k));
                int32_t known = numbering.count;
                code[row] = numbering.code(length, hash, row, [&](int32_t c) { return long_texts[c] == text; });
                if (code[row] == known) long_texts.resize(known), long_texts.emplace_back(text);
            }
        }
    }
}

Registration registered([](nb::module_& module) {
    module.def("number_values", &number_values);
    module.def("number_text", &number_text);
});

}  // namespace
