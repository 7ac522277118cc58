// The extension module: every registered kernel, and what the processor can run.
#include "binding.hpp"

static nb::list instruction_sets() {
    nb::list names;
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512vl"))
        names.append("avx512");
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) names.append("avx2");
#endif
    names.append("baseline");
    return names;
}

#define EXPANDED_MODULE(name, variable) NB_MODULE(name, variable)
EXPANDED_MODULE(LINEAL_MODULE, module) {
    module.def("instruction_sets", &instruction_sets);
    for (Registration::Bind bind : Registration::all()) bind(module);
}
