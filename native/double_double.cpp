// Linear algebra in double-double. The twins are double_double.py and gram_schmidt.py in lineal/kernels.
#include <cmath>

#include "binding.hpp"

namespace {

// to[0:n] += factor * from[0:n]
INLINE void add_multiple(Planes to, DoubleDouble<double> factor, Planes from, int64_t n) {
    if (factor.hi == 0) return;
    DoubleDouble<Vec> factors{splat(factor.hi), splat(factor.lo)};
    int64_t i = 0;
    for (; i + LANES <= n; i += LANES) to.add(i, factors * from.get<Vec>(i));
    for (; i < n; ++i) to.add(i, factor * from.get(i));
}

void add_into(Out<double> to, In<double> from) {
    add_multiple(planes(to), {1, 0}, planes(from), to.size() / 2);
}

void sparse_product(In<int64_t> starts, In<int64_t> indices, In<double> values, In<double> matrix,
                    Out<double> out) {
    int64_t rows = out.shape(1), n = out.shape(2), row = 0;
    const int64_t *start = starts.data(), *index = indices.data();
    Planes value = planes(values), from = planes(matrix), to = planes(out);
    run_slices(1, [&](int, int64_t) {
        for (int64_t work = 0; row < rows && work < 10'000'000; ++row)
            for (int64_t k = start[row]; k < start[row + 1]; ++k, work += n)
                add_multiple(to + row * n, value.get(k), from + index[k] * n, n);
        return row < rows;
    });
}

class GramSchmidt {
   public:
    GramSchmidt(Planes gram, int64_t size, int64_t columns, Planes vectors, Planes mixes, double* norms)
        : gram(gram), vectors(vectors), mixes(mixes), norms(norms), size(size), columns(columns),
          memory(2 * (size * columns + columns + size)) {
        Planes all{memory.data(), memory.data() + memory.size() / 2};
        duals = all, shares = all + size * columns, image = shares + columns;
    }

    // Take from vector j its projections on the kept ones, until what is taken is no longer large.
    void remove_projections(int64_t j, double* loadings) {
        Planes v = vectors + j * size, mix = mixes + j * columns;
        int64_t earlier = std::min(j, columns);
        for (int64_t i = used; i < size; ++i)
            if (v.hi[i] != 0) used = i + 1;
        if (j < columns) mix.hi[j] = 1;
        for (int pass = 0; pass < 16; ++pass) {
            clear(shares, earlier);
            for (int64_t i = 0; i < used; ++i) add_multiple(shares, v.get(i), duals + i * columns, earlier);
            double taken = 0, left = 0;
            for (int64_t k = 0; k < earlier; ++k) {
                add_multiple(v, -shares.get(k), vectors + k * size, used);
                add_multiple(mix, -shares.get(k), mixes + k * columns, k + 1);
                loadings[k] += shares.hi[k];
                taken += shares.hi[k] * shares.hi[k] * norms[k];
            }
            for (int64_t i = 0; i < used; ++i) left += v.hi[i] * v.hi[i] * gram.hi[i * size + i];
            if (pass > 0 && taken <= left) break;
        }
    }

    DoubleDouble<double> squared_norm(int64_t j) {
        Planes v = vectors + j * size;
        DoubleDouble<double> norm{0, 0};
        clear(image, size);
        for (int64_t i = 0; i < used; ++i) add_multiple(image, v.get(i), gram + i * size, size);
        for (int64_t i = 0; i < used; ++i) norm = norm + v.get(i) * image.get(i);
        return norm;
    }

    // Follows squared_norm(j), which leaves G v in `image`.
    void keep(int64_t j, DoubleDouble<double> norm) {
        DoubleDouble<double> inverse = reciprocal(norm);
        for (int64_t i = 0; i < size; ++i) duals.set(i * columns + j, normalized(image.get(i) * inverse));
    }

   private:
    Planes gram, vectors, mixes, duals, shares, image;
    double* norms;
    int64_t size, columns, used = 0;
    std::vector<double> memory;

    static void clear(Planes array, int64_t n) {
        std::fill_n(array.hi, n, 0.0);
        std::fill_n(array.lo, n, 0.0);
    }
};

void gram_schmidt(In<double> gram, In<double> floors, In<double> noise, Out<double> vectors,
                  Out<bool> kept, Out<double> mixes, Out<double> loadings, Out<double> norms) {
    int64_t size = gram.shape(1), rows = vectors.shape(1), columns = kept.size(), j = 0;
    GramSchmidt process(planes(gram), size, columns, planes(vectors), planes(mixes), norms.data());
    run_slices(1, [&](int, int64_t) {
        for (int64_t work = 0; j < rows && work < 10'000'000; ++j, work += 4 * size * j) {
            process.remove_projections(j, loadings.data() + j * columns);
            DoubleDouble<double> norm = process.squared_norm(j);
            norms.data()[j] = norm.hi;
            if (j >= columns) continue;
            double floor = 0;
            for (int64_t i = 0; i < size; ++i)
                floor += std::abs(vectors.data()[j * size + i]) * noise.data()[i];
            floor = std::max(floor, floors.data()[j]);
            kept.data()[j] = norm.hi > std::max(floor * floor, 1e-290);
            if (kept.data()[j]) process.keep(j, norm);
        }
        return j < rows;
    });
}

Registration registered([](nb::module_& module) {
    module.def("add_into", &add_into);
    module.def("sparse_product", &sparse_product);
    module.def("gram_schmidt", &gram_schmidt);
});

}  // namespace
