// The extension module: every registered kernel, and which modules can run here.
#include "binding.hpp"
#include "processor.hpp"

// The instruction sets that the processor has and that the kernels were built for, fastest first.
static nb::list instruction_sets() {
    nb::list names;
    for (const char* name : supported_instruction_sets())
        if (std::strstr(LINEAL_BUILT, name)) names.append(name);
    return names;
}

#define EXPANDED_MODULE(name, variable) NB_MODULE(name, variable)
EXPANDED_MODULE(LINEAL_MODULE, module) {
    module.def("instruction_sets", &instruction_sets);
    for (Registration::Bind bind : Registration::all()) bind(module);
}
