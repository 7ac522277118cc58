// The best subset of each size, by branch and bound. The twin is lineal/kernels/subsets.py.
#include <cmath>
#include <numeric>

#include "binding.hpp"
#include "vectors.hpp"

namespace {

using Set = uint64_t;  // a bit for each candidate
Set only(int candidate) { return Set(1) << candidate; }

// What a node costs besides its arithmetic, in the units of its cubed columns.
constexpr int64_t NODE_WORK = 1'000;

// The R of some candidates' columns, once those that are fixed have been projected out.
struct Triangle {
    std::vector<int> members;
    std::vector<int> starts;    // of each member's columns, and then the width
    std::vector<double> cells;  // by rows, each of which ends with the target's entry
    int width = 0;
    double left = 0;  // the sum of squares that all these columns and the fixed ones leave

    double* row(int i) { return cells.data() + int64_t(i) * (width + 1); }
    const double* row(int i) const { return cells.data() + int64_t(i) * (width + 1); }

    // The sum of what each of a member's columns would explain by itself.
    double explained_by(int place) const {
        double total = 0;
        for (int j = starts[place]; j < starts[place + 1]; ++j) {
            double product = 0, square = 0;
            for (int i = 0; i <= j; ++i) {
                product += row(i)[j] * row(i)[width];
                square += row(i)[j] * row(i)[j];
            }
            total += product * product / square;
        }
        return total;
    }

    // Becomes the members of `whole` at these places, with its columns before `first` fixed.
    void take(const Triangle& whole, const std::vector<int>& places, int first) {
        members.clear();
        starts.clear();
        sources.clear();
        for (int place : places) {
            members.push_back(whole.members[place]);
            starts.push_back(sources.size());
            for (int j = whole.starts[place]; j < whole.starts[place + 1]; ++j) sources.push_back(j);
        }
        width = sources.size();
        starts.push_back(width);
        sources.push_back(whole.width);
        int height = whole.width - first;
        cells.resize(int64_t(height) * (width + 1));
        for (int i = 0; i < height; ++i) {
            const double* from = whole.row(first + i);
            double* to = row(i);
            for (int j = 0; j <= width; ++j) to[j] = from[sources[j]];
        }
        for (int j = 0; j < width; ++j)
            for (int i = height - 1; i > j; --i)
                if (row(i)[j] != 0) rotate(row(i - 1), row(i), j);
        left = whole.left;
        for (int i = width; i < height; ++i) left += row(i)[width] * row(i)[width];
    }

   private:
    std::vector<int> sources;

    // Givens' rotation of two rows, which clears the lower one's entry in this column.
    void rotate(double* __restrict upper, double* __restrict lower, int column) const {
        double length = std::sqrt(upper[column] * upper[column] + lower[column] * lower[column]);
        if (length > 1e-150) {  // else the squares have underflowed, and the entry is as good as 0
            double cosine = upper[column] / length, sine = lower[column] / length;
            for (int j = column, end = width; j <= end; ++j) {
                double above = upper[j], below = lower[j];
                upper[j] = cosine * above + sine * below;
                lower[j] = cosine * below - sine * above;
            }
        }
        lower[column] = 0;
    }
};

// Lower bounds on what it adds to the sum of squares to drop some of a triangle's members.
struct Costs {
    std::vector<double> alone;   // of each member, if no other is dropped
    std::vector<double> shares;  // of each column: to drop any members costs at least their sum

    // Dropping columns loses the target's projection on their rows of the inverse of R. Let those
    // have unit length, products C, and products t with the target, signed so that t >= 0. The cost
    // of a set is t' inv(C) t >= 2 u't - u'Cu for any u, over that set. With r the sums of the
    // positive entries in each row of C, and u = t / r, that is at least the sum of t^2 / r.
    void find(const Triangle& triangle) {
        int width = triangle.width;
        invert(triangle);
        target.resize(width);
        for (int i = 0; i < width; ++i) target[i] = triangle.row(i)[width];
        alone.assign(triangle.members.size(), 0);
        along.resize(width);
        for (size_t place = 0; place < alone.size(); ++place) {
            int first = triangle.starts[place];
            for (int i = first; i < triangle.starts[place + 1]; ++i) {
                orthonormalize(i, first, width);
                along[i] = dot(row(i, width) + first, &target[first], width - first);
                alone[place] += along[i] * along[i];
            }
        }
        overlaps.assign(width, 1);
        for (size_t place = 1; place < alone.size(); ++place) {
            int first = triangle.starts[place];
            for (int i = first; i < triangle.starts[place + 1]; ++i)
                for (int j = 0; j < first; ++j) {
                    double product = dot(row(i, width) + first, row(j, width) + first, width - first);
                    double overlap = std::max(0.0, std::copysign(1.0, along[i] * along[j]) * product);
                    overlaps[i] += overlap;
                    overlaps[j] += overlap;
                }
        }
        shares.resize(width);
        for (int i = 0; i < width; ++i) shares[i] = along[i] * along[i] / overlaps[i];
    }

   private:
    std::vector<double> inverse, target, along, overlaps;

    double* row(int i, int width) { return inverse.data() + int64_t(i) * width; }

    void invert(const Triangle& triangle) {
        int width = triangle.width;
        inverse.assign(int64_t(width) * width, 0);
        for (int i = width - 1; i >= 0; --i) {
            const double* own = triangle.row(i);
            double* __restrict found = row(i, width);
            found[i] = 1 / own[i];
            for (int k = i + 1; k < width; ++k) {
                const double* later = row(k, width);
                double factor = own[k] * found[i];
                for (int j = k; j < width; ++j) found[j] -= factor * later[j];
            }
        }
    }

    // Gram-Schmidt on row i, after the rows from `first`. Twice takes out the rounding.
    void orthonormalize(int i, int first, int width) {
        double* own = row(i, width) + first;
        int count = width - first;
        for (int pass = 0; pass < 2; ++pass)
            for (int k = first; k < i; ++k) {
                const double* earlier = row(k, width) + first;
                double part = dot(own, earlier, count);
                for (int j = 0; j < count; ++j) own[j] -= part * earlier[j];
            }
        double scale = 1 / std::sqrt(dot(own, own, count));
        for (int j = 0; j < count; ++j) own[j] *= scale;
    }
};

struct Tree {
    const Set* needs;  // of each candidate
    double* least;     // for each size, the sum of squares to beat
    Set* best;         // for each size, the subset that has beaten it
    double tie;
    int64_t work;  // that may still be done

    // What a node keeps while its children are searched.
    struct Level {
        Triangle given, sorted;
        Costs costs;
        std::vector<int> order, kept;
        std::vector<double> strength, later_shares;
    };
    std::vector<Level> levels = {};
    Patience patience = {};

    bool beats(double squares, int size) const { return squares + tie < least[size]; }

    // Searches the subsets that have all of `fixed`, and some members of this depth's `given`.
    void search(int depth, Set fixed, int fixed_size) {
        Level& level = levels[depth];
        int64_t width = level.given.width;
        int64_t cost = width * width * width + NODE_WORK;
        if ((work -= cost) < 0) return;
        patience.spend(cost);
        sort(level);
        const Triangle& node = level.sorted;
        int count = node.members.size();
        for (int member : node.members) fixed |= only(member);
        note_leading_parts(node, fixed, fixed_size);

        // The last children keep the strongest members, so they soonest find subsets to beat.
        level.later_shares.clear();
        for (int place = count - 1; place >= 0 && work >= 0; --place) {
            int dropped = node.members[place], first = node.starts[place];
            int given_place = level.order[place];
            const double* shares = level.costs.shares.data();
            const double* begin = shares + level.given.starts[given_place];
            const double* end = shares + level.given.starts[given_place + 1];
            fixed &= ~only(dropped);
            int size = fixed_size + first;
            double share = std::accumulate(begin, end, 0.0);
            if (may_win(level, size, level.costs.alone[given_place], share)) {
                level.kept.clear();
                for (int later = place + 1; later < count; ++later)
                    if (!(needs[node.members[later]] & only(dropped))) level.kept.push_back(later);
                if (!level.kept.empty()) {
                    levels[depth + 1].given.take(node, level.kept, first);
                    search(depth + 1, fixed, size);
                }
            }
            std::vector<double>& later = level.later_shares;
            for (const double* own = begin; own < end; ++own)
                later.insert(std::upper_bound(later.begin(), later.end(), *own), *own);
        }
    }

    // Puts the strongest members first. The cost of dropping one would overlook those that others
    // can stand in for, so what it would explain as the only one counts too. One that is needed takes
    // the others with it, so it is as strong as they are. Thus every leading part is allowed.
    void sort(Level& level) const {
        const std::vector<int>& members = level.given.members;
        int count = members.size();
        level.costs.find(level.given);
        std::vector<double>& cost = level.costs.alone;
        std::vector<double>& strength = level.strength;
        strength.resize(count);
        for (int i = 0; i < count; ++i) strength[i] = cost[i] + level.given.explained_by(i);
        for (int i = 0; i < count; ++i)
            for (int j = 0; needs[members[i]] && j < count; ++j)
                if (needs[members[i]] & only(members[j])) {
                    cost[j] = std::max(cost[j], cost[i]);
                    strength[j] = std::max(strength[j], strength[i]);
                }
        level.order.resize(count);
        std::iota(level.order.begin(), level.order.end(), 0);
        std::sort(level.order.begin(), level.order.end(), [&](int a, int b) {
            return strength[a] != strength[b] ? strength[a] > strength[b] : members[a] < members[b];
        });
        level.sorted.take(level.given, level.order, 0);
    }

    void note_leading_parts(const Triangle& node, Set all, int fixed_size) {
        double left = node.left;
        for (int place = int(node.members.size()) - 1; place >= 0; --place) {
            int size = fixed_size + node.starts[place + 1];
            if (beats(left, size)) {
                least[size] = left;
                best[size] = all;
            }
            for (int i = node.starts[place]; i < node.starts[place + 1]; ++i)
                left += node.row(i)[node.width] * node.row(i)[node.width];
            all &= ~only(node.members[place]);
        }
    }

    // Whether the child that drops a member of this cost and share may hold a better subset. To be
    // of a smaller size it must drop later columns too, at best those with the least shares.
    bool may_win(const Level& level, int fixed_size, double cost, double share) const {
        int size = fixed_size + level.later_shares.size();
        for (double next : level.later_shares) {
            if (beats(level.sorted.left + std::max(cost, share), size--)) return true;
            share += next;
        }
        return false;
    }
};

bool search_subsets(In<double> triangle, In<int64_t> sizes, In<Set> needs, double tie, int64_t work,
                    Out<double> least, Out<Set> best) {
    nb::gil_scoped_release released;
    Tree tree{needs.data(), least.data(), best.data(), tie, work};
    tree.levels.resize(sizes.size());
    Triangle& root = tree.levels[0].given;
    for (size_t i = 0; i < sizes.size(); ++i) {
        root.members.push_back(i);
        root.starts.push_back(root.width);
        root.width += sizes.data()[i];
    }
    root.starts.push_back(root.width);
    root.cells.assign(triangle.data(), triangle.data() + triangle.size());
    root.left = root.cells.back() * root.cells.back();
    tree.search(0, 0, 0);
    return tree.work >= 0;
}

Registration registered([](nb::module_& module) { module.def("search_subsets", &search_subsets); });

}  // namespace
