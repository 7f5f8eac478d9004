// The libraries, memory and CPUs of os.h, on Windows.
#include <malloc.h>
#include <windows.h>
// This needs windows.h first.
#include <psapi.h>

#include <algorithm>
#include <bit>
#include <climits>

#include "oar/error.h"
#include "platform/os.h"
#include "platform/os_windows_calls.h"

namespace oar::os {
namespace {

// A job is what a container, or a batch system, puts a process in. Zeros if there is none.
template <class Limits>
Limits JobLimits(JOBOBJECTINFOCLASS kind) {
  Limits limits{};
  return QueryInformationJobObject(nullptr, kind, &limits, sizeof limits, nullptr) != 0 ? limits
                                                                                        : Limits{};
}

// The CPUs that the process's affinity allows. Windows has them in groups of up to 64, and starts
// the threads of a process in one group.
GROUP_AFFINITY AllowedCpus() {
  GROUP_AFFINITY allowed{};
  GetThreadGroupAffinity(GetCurrentThread(), &allowed);
  DWORD_PTR own = 0;
  DWORD_PTR all = 0;
  if (GetProcessAffinityMask(GetCurrentProcess(), &own, &all) != 0 && own != 0) allowed.Mask = own;
  return allowed;
}

bool HasAllowedCpu(const GROUP_AFFINITY& cpus) {
  static const GROUP_AFFINITY kAllowed = AllowedCpus();
  return cpus.Group == kAllowed.Group && (cpus.Mask & kAllowed.Mask) != 0;
}

int JobCpuLimit() {
  constexpr DWORD kWholeMachine = 10'000;
  const auto rate =
      JobLimits<JOBOBJECT_CPU_RATE_CONTROL_INFORMATION>(JobObjectCpuRateControlInformation);
  if ((rate.ControlFlags & JOB_OBJECT_CPU_RATE_CONTROL_HARD_CAP) == 0) return INT_MAX;
  const DWORD share = rate.CpuRate * GetActiveProcessorCount(ALL_PROCESSOR_GROUPS);
  return static_cast<int>((share + kWholeMachine - 1) / kWholeMachine);
}

// Shows `visit` each core, or each cache.
template <class Visit>
void ForEachPart(LOGICAL_PROCESSOR_RELATIONSHIP kind, const Visit& visit) {
  using Part = SYSTEM_LOGICAL_PROCESSOR_INFORMATION_EX;
  DWORD bytes = 0;
  GetLogicalProcessorInformationEx(kind, nullptr, &bytes);
  std::vector<std::byte> parts(bytes);
  if (GetLogicalProcessorInformationEx(kind, reinterpret_cast<Part*>(parts.data()), &bytes) == 0) {
    return;
  }
  for (size_t at = 0; at < bytes;) {
    const Part& part = *reinterpret_cast<const Part*>(&parts[at]);
    visit(part);
    at += part.Size;
  }
}

}  // namespace

// Windows binds a library's calls as it loads it. Those that it needs in turn are looked for beside
// it and beside the program, and never in the current folder.
Library::Library(const Path& file, Binding /*binding*/) {
  const bool is_bare = !file.has_parent_path();
  const std::wstring name = is_bare ? file.native() : SystemName(file);
  DWORD mode = 0;
  SetThreadErrorMode(SEM_FAILCRITICALERRORS, &mode);  // Or a damaged file would open a dialog.
  handle_ = LoadLibraryExW(
      name.c_str(), nullptr,
      LOAD_LIBRARY_SEARCH_DEFAULT_DIRS | (is_bare ? 0 : LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR));
  const DWORD code = GetLastError();
  SetThreadErrorMode(mode, nullptr);
  if (handle_ != nullptr) return;
  if (code == ERROR_MOD_NOT_FOUND && !is_bare) {
    Fail(ErrorCode::kBadFile,
         Exists(file) ? "a DLL that it needs is missing" : Reason(ERROR_FILE_NOT_FOUND));
  }
  Fail(ErrorCode::kBadFile, Reason(code),
       code == ERROR_PROC_NOT_FOUND ? "; was it built for another release?" : "");
}

void* Library::Find(const char* symbol) const {
  return reinterpret_cast<void*>(GetProcAddress(static_cast<HMODULE>(handle_), symbol));
}

Path Library::folder() const {
  std::wstring name(SHRT_MAX, L'\0');
  name.resize(GetModuleFileNameW(static_cast<HMODULE>(handle_), name.data(), name.size()));
  return Path(name).parent_path();
}

void* AllocateAligned(size_t bytes, size_t alignment) {
  return _aligned_malloc(std::max<size_t>(bytes, 1), alignment);
}

void FreeAligned(void* memory) { _aligned_free(memory); }

void TrimHeap() { _heapmin(); }

// Huge pages take a privilege that programs do not have.
void* MapMemory(size_t bytes) {
  return VirtualAlloc(nullptr, bytes, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
}

void UnmapMemory(void* memory, size_t /*bytes*/) { VirtualFree(memory, 0, MEM_RELEASE); }

size_t UsableMemory() {
  static const size_t kBytes = [] {
    MEMORYSTATUSEX machine{sizeof machine};
    size_t bytes = GlobalMemoryStatusEx(&machine) != 0 ? machine.ullTotalPhys : INT64_MAX;
    const auto job =
        JobLimits<JOBOBJECT_EXTENDED_LIMIT_INFORMATION>(JobObjectExtendedLimitInformation);
    const DWORD limits = job.BasicLimitInformation.LimitFlags;
    if ((limits & JOB_OBJECT_LIMIT_JOB_MEMORY) != 0) bytes = std::min(bytes, job.JobMemoryLimit);
    if ((limits & JOB_OBJECT_LIMIT_PROCESS_MEMORY) != 0) {
      bytes = std::min(bytes, job.ProcessMemoryLimit);
    }
    return bytes;
  }();
  return kBytes;
}

size_t PeakResidentBytes() {
  PROCESS_MEMORY_COUNTERS counters{};
  GetProcessMemoryInfo(GetCurrentProcess(), &counters, sizeof counters);
  return counters.PeakWorkingSetSize;
}

int UsableCpus() {
  static const int kCpus = std::max(std::min(std::popcount(AllowedCpus().Mask), JobCpuLimit()), 1);
  return kCpus;
}

Cores UsableCores() {
  std::vector<BYTE> classes;  // A higher one is a faster core.
  ForEachPart(RelationProcessorCore, [&classes](const auto& part) {
    if (HasAllowedCpu(part.Processor.GroupMask[0])) {
      // EfficiencyClass, which follows Flags, and which MinGW 10 has no name for.
      classes.push_back(reinterpret_cast<const BYTE*>(&part.Processor)[1]);
    }
  });
  if (classes.empty()) return {UsableCpus(), UsableCpus()};
  const auto fastest = static_cast<int>(std::ranges::count(classes, std::ranges::max(classes)));
  return {std::min(static_cast<int>(classes.size()), UsableCpus()),
          std::min(fastest, UsableCpus())};
}

size_t CacheBytes(int level) {
  size_t bytes = 0;
  ForEachPart(RelationCache, [&](const auto& part) {
    const CACHE_RELATIONSHIP& cache = part.Cache;
    if (bytes == 0 && cache.Level == level && cache.Type != CacheInstruction &&
        HasAllowedCpu(cache.GroupMask)) {
      bytes = cache.CacheSize;
    }
  });
  return bytes;
}

bool EnableAmx() { return false; }

int ForkCount() { return 0; }

std::string EnvironmentVariable(const char* name) {
  constexpr DWORD kLongest = 32767;
  std::wstring value(kLongest, L'\0');
  value.resize(GetEnvironmentVariableW(ToPath(name).c_str(), value.data(), kLongest));
  return ToUtf8(value);
}

}  // namespace oar::os
