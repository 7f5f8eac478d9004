#include "oar/runtime.h"

#include <atomic>
#include <mutex>

#include "platform/cpu_info.h"
#include "platform/log.h"
#include "platform/os.h"

namespace oar {
namespace {

constexpr int kSilent = -1;

std::atomic<int> log_level = kSilent;
std::mutex log_mutex;
std::function<void(LogLevel, std::string_view)> log_sink;

void WarnOfUnknownIsaCap() {
  const std::string cap = os::EnvironmentVariable("OAR_MAX_ISA");
  for (const std::string_view known :
       {"", "baseline", "avx2", "avx512", "amx", "neon", "dotprod", "bf16"}) {
    if (cap == known) return;
  }
  Log(LogLevel::kWarning, "OAR_MAX_ISA is ignored: it is '", cap,
      "', but must be baseline, avx2, avx512 or amx, or on Arm baseline, dotprod or bf16");
}

}  // namespace

std::string Version() {
  return StrCat(OAR_VERSION_MAJOR, '.', OAR_VERSION_MINOR, '.', OAR_VERSION_PATCH);
}

std::string InstructionSet() {
#ifdef __aarch64__
  return "neon";
#else
  return Cpu().avx512 ? "avx512" : Cpu().avx2 ? "avx2" : "baseline";
#endif
}

bool BuiltWithCuda() {
#ifdef OAR_WITH_CUDA
  return true;
#else
  return false;
#endif
}

void SetLogSink(std::function<void(LogLevel, std::string_view)> sink, LogLevel level) {
  {
    const std::lock_guard lock(log_mutex);
    log_level = sink ? static_cast<int>(level) : kSilent;
    log_sink = std::move(sink);
  }
  WarnOfUnknownIsaCap();  // The variable may have been read when there was no sink to tell.
}

bool IsLogged(LogLevel level) { return static_cast<int>(level) <= log_level; }

void WriteLog(LogLevel level, std::string_view message) {
  const std::lock_guard lock(log_mutex);
  if (log_sink) log_sink(level, message);
}

}  // namespace oar
