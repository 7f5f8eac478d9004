#include "platform/system_files.h"

#include <algorithm>
#include <charconv>
#include <fstream>
#include <string_view>
#include <vector>

namespace oar {
namespace {

std::vector<std::string_view> Split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (size_t begin = 0, end = 0; end != std::string_view::npos; begin = end + 1) {
    end = text.find(separator, begin);
    parts.push_back(text.substr(begin, end - begin));
  }
  return parts;
}

bool Lists(std::string_view with_commas, std::string_view name) {
  return std::ranges::count(Split(with_commas, ','), name) > 0;
}

// The process's cgroup in the hierarchy of version 1 that has `controller`, or for "" in that of
// version 2. A line reads "4:cpu,cpuacct:/slurm/job_7", or "0::/user.slice".
std::string CgroupPath(const std::string& root, std::string_view controller) {
  std::ifstream groups(root + "/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const std::vector<std::string_view> fields = Split(line, ':');
    if (fields.size() >= 3 && Lists(fields[1], controller)) {
      return line.substr(fields[0].size() + fields[1].size() + 2);
    }
  }
  return "";
}

// The folders of the process's cgroup, and of each one above it, that may hold `controller`'s
// limits. A line reads "ID PARENT DEVICE TOP FOLDER OPTIONS... - TYPE SOURCE CONTROLLERS".
std::vector<std::string> CgroupFolders(const std::string& root, std::string_view controller) {
  std::vector<std::string> folders;
  std::ifstream mounts(root + "/proc/self/mountinfo");
  for (std::string line; std::getline(mounts, line);) {
    const std::vector<std::string_view> fields = Split(line, ' ');
    if (fields.size() < 10) continue;
    const std::string_view type = fields[fields.size() - 3];
    if (type != "cgroup2" && (type != "cgroup" || !Lists(fields.back(), controller))) continue;
    // A container mounts only the part of the hierarchy below its own cgroup.
    const std::string_view top = fields[3] == "/" ? "" : fields[3];
    const std::string path = CgroupPath(root, type == "cgroup" ? controller : "");
    folders.push_back(root + std::string(fields[4]));
    if (!path.starts_with(top)) continue;
    for (const std::string_view name : Split(std::string_view(path).substr(top.size()), '/')) {
      if (!name.empty()) folders.push_back(folders.back() + '/' + std::string(name));
    }
  }
  return folders;
}

}  // namespace

int64_t NumberIn(const std::string& path, int index) {
  std::ifstream file(path);
  std::string line;
  std::getline(file, line);
  const std::vector<std::string_view> words = Split(line, ' ');
  if (index >= std::ssize(words)) return 0;
  int64_t number = 0;
  std::from_chars(words[index].data(), words[index].data() + words[index].size(), number);
  return std::max<int64_t>(number, 0);
}

int64_t CgroupCpuLimit(const std::string& root) {
  int64_t cpus = INT64_MAX;
  const auto apply = [&cpus](int64_t quota, int64_t period) {
    if (quota > 0 && period > 0) cpus = std::min(cpus, (quota - 1) / period + 1);
  };
  for (const std::string& folder : CgroupFolders(root, "cpu")) {
    apply(NumberIn(folder + "/cpu.max"), NumberIn(folder + "/cpu.max", 1));
    apply(NumberIn(folder + "/cpu.cfs_quota_us"), NumberIn(folder + "/cpu.cfs_period_us"));
  }
  return cpus;
}

int64_t CgroupMemoryLimit(const std::string& root) {
  int64_t bytes = INT64_MAX;
  for (const std::string& folder : CgroupFolders(root, "memory")) {
    for (const char* file : {"/memory.max", "/memory.limit_in_bytes"}) {
      if (const int64_t limit = NumberIn(folder + file); limit > 0) bytes = std::min(bytes, limit);
    }
  }
  return bytes;
}

}  // namespace oar
