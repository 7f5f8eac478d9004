// What Linux says of this process in /proc and /sys, read alike in every locale.
#pragma once

#include <cstdint>
#include <string>

namespace oar {

// The `index`th number in a file, or 0 where it has none, as for a limit of "max" or -1.
int64_t NumberIn(const std::string& path, int index = 0);

// The tightest limit of the process's cgroup and those above it, in either version of cgroups, or
// INT64_MAX. A test gives a folder as `root`, to stand for "/".
int64_t CgroupCpuLimit(const std::string& root = "");     // In CPUs, rounded up.
int64_t CgroupMemoryLimit(const std::string& root = "");  // In bytes.

}  // namespace oar
