#include "tools/oar/results.h"

#include <unistd.h>

#include <cctype>
#include <cstring>
#include <filesystem>
#include <set>

#include "oar/io.h"
#include "tools/oar/console.h"
#include "tools/oar/json.h"
#include "tools/oar/tensor_text.h"
#include "tools/oar/text.h"

namespace oar::cli {
namespace {

std::string FileStem(std::string_view name) {
  constexpr size_t kLongest = 200;  // File systems allow 255 bytes, suffixes included.
  std::string stem;
  while (!name.empty() && stem.size() < kLongest) {
    const std::string_view character = name.substr(0, std::max<size_t>(CharacterLength(name), 1));
    const bool is_plain =
        character.size() > 1
            ? Printable(character) == character
            : std::isalnum(static_cast<uint8_t>(character[0])) != 0 ||
                  (!stem.empty() && (character == "." || character == "-" || character == "@"));
    stem += is_plain ? character : "_";
    name.remove_prefix(character.size());
  }
  return stem.empty() ? "_" : stem;
}

Json LoDJson(const LoD& lod) {
  return Json::List{static_cast<size_t>(lod.levels()),
                    [&lod](size_t level) { return JsonList(lod[static_cast<int>(level)]); }};
}

void SaveLoD(const std::string& path, const LoD& lod) {
  if (!lod.empty()) return WriteFile(path, JsonLine(LoDJson(lod)));
  // One left by an earlier run would seem to belong to this result.
  std::error_code error;
  std::filesystem::remove(path, error);
  if (error) Fail(ErrorCode::kIo, "cannot remove ", path, ": ", error.message());
}

}  // namespace

void CreateFolder(const std::string& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) Fail(ErrorCode::kIo, "cannot create the folder ", folder, ": ", error.message());
  // Only a trial shows a read-only or full file system.
  std::string trial = std::filesystem::path(folder) / ".oar-XXXXXX";
  const int file = mkstemp(trial.data());
  if (file < 0) Fail(ErrorCode::kIo, "cannot write in the folder ", folder, ": ", strerror(errno));
  close(file);
  unlink(trial.c_str());
}

std::vector<std::string> SaveResults(const std::vector<NamedTensor>& results,
                                     const std::string& folder) {
  std::vector<std::string> files;
  std::set<std::string> taken;
  for (const NamedTensor& result : results) {
    const std::string wanted = std::filesystem::path(folder) / FileStem(result.name);
    std::string path = wanted;
    for (int copy = 2; !taken.insert(path).second; ++copy) path = StrCat(wanted, '-', copy);
    files.push_back(path + ".npy");
    SaveNpy(files.back(), result.tensor);
    SaveLoD(path + ".lod.json", result.tensor.lod());
  }
  return files;
}

void PrintResults(const std::vector<NamedTensor>& results, const std::vector<std::string>& files) {
  for (size_t i = 0; i < results.size(); ++i) {
    const std::string heading = Printable(results[i].name) + ": " + Heading(results[i].tensor);
    if (files.empty()) {
      Print(i > 0 ? "\n" : "", heading, '\n', ElementsText(results[i].tensor), '\n');
    } else {
      Print(heading, " -> ", Printable(files[i]), '\n');
    }
  }
}

void PrintJsonResults(const std::vector<NamedTensor>& results,
                      const std::vector<std::string>& files) {
  const auto result_json = [&](size_t i) {
    const Tensor& tensor = results[i].tensor;
    return JsonObject(
        {{"name", results[i].name},
         {"dtype", ToString(tensor.dtype())},
         {"shape", JsonList(std::span<const int64_t>(tensor.dims()))},
         {"lod", LoDJson(tensor.lod())},
         {files.empty() ? "data" : "file", files.empty() ? ElementsJson(tensor) : Json(files[i])}});
  };
  PrintJson(JsonObject({{"outputs", Json::List{results.size(), result_json}}}));
}

}  // namespace oar::cli
