// What nvcc compiled the kernels for. Defined only in builds with CUDA.
#pragma once

#include <string>

namespace oar {

// Their compute capabilities, as in "7.5, 8.0".
std::string CudaArchitectures();

// An empty kernel. A GPU that can load it can load all the others.
const void* ProbeKernel();

}  // namespace oar
