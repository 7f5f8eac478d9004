// The part of os.h that is macOS's own. It has been compiled and linked, but never run.
#include <dlfcn.h>
#include <mach-o/dyld.h>
#include <malloc/malloc.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sysctl.h>

#include <algorithm>
#include <string>

#include "platform/os.h"

namespace oar::os {
namespace {

// 0 if the system has no such setting. Some have 32 bits, which fill the low half.
int64_t SystemNumber(const std::string& name) {
  int64_t number = 0;
  size_t bytes = sizeof number;
  return sysctlbyname(name.c_str(), &number, &bytes, nullptr, 0) == 0 ? number : 0;
}

}  // namespace

// Nothing maps a handle to its file, but opening a loaded file again gives the same handle.
Path Library::folder() const {
  for (uint32_t i = 0; i < _dyld_image_count(); ++i) {
    const char* file = _dyld_get_image_name(i);
    void* handle = file == nullptr ? nullptr : dlopen(file, RTLD_LAZY | RTLD_LOCAL | RTLD_NOLOAD);
    if (handle == nullptr) continue;
    dlclose(handle);
    if (handle == handle_) return Path(file).parent_path();
  }
  return {};
}

void TrimHeap() { malloc_zone_pressure_relief(nullptr, 0); }

void* MapMemory(size_t bytes) {
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
  return memory == MAP_FAILED ? nullptr : memory;
}

void UnmapMemory(void* memory, size_t bytes) { munmap(memory, bytes); }

size_t UsableMemory() { return SystemNumber("hw.memsize"); }

size_t PeakResidentBytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss;  // In bytes, where Linux counts KiB.
}

int UsableCpus() { return std::max(static_cast<int>(SystemNumber("hw.logicalcpu")), 1); }

// The cores of level 0 are the fastest.
Cores UsableCores() {
  const auto count = [](const std::string& name) {
    const auto cores = static_cast<int>(SystemNumber(name));
    return cores > 0 ? std::min(cores, UsableCpus()) : UsableCpus();
  };
  return {count("hw.physicalcpu"), count("hw.perflevel0.physicalcpu")};
}

size_t CacheBytes(int level) {
  return SystemNumber("hw.perflevel0.l" + std::to_string(level) + (level == 1 ? "d" : "") +
                      "cachesize");
}

ArmExtensions UsableArmExtensions() {
  return {.dotprod = SystemNumber("hw.optional.arm.FEAT_DotProd") != 0,
          .bf16 = SystemNumber("hw.optional.arm.FEAT_BF16") != 0};
}

bool EnableAmx() { return false; }

}  // namespace oar::os
