// Memory that will be read next. It is fetched a little at a time between other work, so that
// neither the memory nor the multipliers are ever idle.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "simd.hpp"

class Lookahead {
   public:
    static constexpr int LINE = 64;           // bytes that come from memory together
    static constexpr int MOST_LINES = 40000;  // more would be out of cache before they were read

    void clear() { runs.clear(), listed = 0, next_run = 0, current = {}; }

    bool is_full() const { return listed >= MOST_LINES; }

    void add(const char* from, int64_t bytes) {
        const int lines = int(std::min<int64_t>((bytes + LINE - 1) / LINE, MOST_LINES - listed));
        runs.push_back({from, lines});
        listed += lines;
    }

    // Shares what has been added among this many calls of fetch_some.
    void spread_over(int calls) { burst = 1 + listed / calls; }

    INLINE void fetch_some() {
        for (int wanted = burst;; current = runs[next_run++]) {
            const int lines = std::min(wanted, current.lines);
            for (int k = 0; k < lines; ++k) __builtin_prefetch(current.from + k * LINE);
            current.from += lines * LINE, current.lines -= lines, wanted -= lines;
            if (!wanted || next_run == runs.size()) return;
        }
    }

   private:
    struct Run {
        const char* from;
        int lines;
    };
    std::vector<Run> runs;
    Run current{};
    size_t next_run = 0;
    int listed = 0, burst = 0;
};
