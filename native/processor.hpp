// What the processor can run.
#pragma once

#include <vector>

// The names of the instruction sets that this processor has, fastest first.
inline std::vector<const char*> supported_instruction_sets() {
    std::vector<const char*> names;
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512vl"))
        names.push_back("avx512");
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) names.push_back("avx2");
#endif
    names.push_back("baseline");
    return names;
}
