// The part of os.h that is Linux's own.
#include <dlfcn.h>
#include <malloc.h>
#include <sched.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>

#include "platform/os.h"
#include "platform/os_linux_files.h"

namespace oar::os {
namespace {

size_t RoundUp(size_t bytes, size_t unit) { return (bytes + unit - 1) / unit * unit; }

// The numbers of the CPUs that the process's affinity allows.
std::vector<int> AllowedCpus() {
  cpu_set_t allowed;
  const bool known = sched_getaffinity(0, sizeof allowed, &allowed) == 0;
  const int64_t end = known ? CPU_SETSIZE : std::max<int64_t>(sysconf(_SC_NPROCESSORS_ONLN), 1);
  std::vector<int> cpus;
  for (int cpu = 0; cpu < end; ++cpu) {
    if (!known || CPU_ISSET(cpu, &allowed)) cpus.push_back(cpu);
  }
  return cpus;
}

}  // namespace

Path Library::folder() const {
  std::array<char, PATH_MAX> folder{};
  dlinfo(handle_, RTLD_DI_ORIGIN, folder.data());
  return folder.data();
}

void TrimHeap() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

// A huge page must start at a multiple of its size, so this maps one more and trims both ends.
void* MapMemory(size_t bytes) {
  const size_t length = RoundUp(bytes, getpagesize());  // Up to 64 KiB on Arm.
  void* mapping = mmap(nullptr, length + kHugePageBytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) return nullptr;
  const auto address = reinterpret_cast<uintptr_t>(mapping);
  const size_t skipped = RoundUp(address, kHugePageBytes) - address;
  std::byte* start = static_cast<std::byte*>(mapping) + skipped;
  if (skipped > 0) munmap(mapping, skipped);
  munmap(start + length, kHugePageBytes - skipped);
  madvise(start, length, MADV_HUGEPAGE);
  return start;
}

void UnmapMemory(void* memory, size_t bytes) { munmap(memory, bytes); }

size_t UsableMemory() {
  static const size_t kBytes =
      std::min<int64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE), CgroupMemoryLimit());
  return kBytes;
}

size_t PeakResidentBytes() {
  // getrusage is only the fallback, because its peak includes that of the parent before exec.
  if (const int64_t kib = NumberAfter("/proc/self/status", "VmHWM:")) return kib << 10;
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss << 10;
}

int UsableCpus() {
  static const auto kCpus =
      static_cast<int>(std::min<int64_t>(std::ssize(AllowedCpus()), CgroupCpuLimit()));
  return kCpus;
}

Cores UsableCores() {
  static const Cores kCores = CoresOf(AllowedCpus());
  return {std::min(kCores.physical, UsableCpus()), std::min(kCores.performance, UsableCpus())};
}

// sysconf would give the whole socket's last level, of which a core may reach only its own slice.
size_t CacheBytes(int level) { return DataCacheBytes(AllowedCpus().front(), level); }

#ifdef __aarch64__
// Old C libraries have no names for these: HWCAP_ASIMDDP, and HWCAP2_BF16 in AT_HWCAP2.
ArmExtensions UsableArmExtensions() {
  constexpr int kMoreCapabilities = 26;
  return {.dotprod = (getauxval(AT_HWCAP) >> 20 & 1) != 0,
          .bf16 = (getauxval(kMoreCapabilities) >> 14 & 1) != 0};
}
#endif

// Linux refuses before 5.16, and while some thread has too small a stack for signals.
bool EnableAmx() {
#ifdef __x86_64__
  constexpr int kRequestPermission = 0x1023;  // ARCH_REQ_XCOMP_PERM.
  constexpr int kTileData = 18;
  return syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
#else
  return false;
#endif
}

}  // namespace oar::os
