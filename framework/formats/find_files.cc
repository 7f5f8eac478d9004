#include "framework/formats/find_files.h"

#include <algorithm>
#include <filesystem>
#include <vector>

#include "framework/formats/file_signatures.h"
#include "framework/formats/files.h"
#include "framework/formats/text.h"
#include "platform/log.h"

namespace oar {
namespace {

namespace fs = std::filesystem;
using Paths = std::vector<fs::path>;

constexpr size_t kSampleBytes = 4096;

fs::file_status Status(const fs::path& path) {
  std::error_code ignored;
  return fs::status(path, ignored);
}

bool IsFile(const fs::path& path) { return fs::is_regular_file(Status(path)); }

fs::path FolderOf(const fs::path& file) {
  return file.has_parent_path() ? file.parent_path() : ".";
}

fs::path WithSuffix(fs::path path, const char* suffix) { return path.replace_extension(suffix); }

// Sorted, and without hidden entries, such as the ._ files that macOS leaves in archives.
Paths List(const fs::path& folder) {
  Paths entries;
  std::error_code error;
  for (fs::directory_iterator it(folder, error), end; !error && it != end; it.increment(error)) {
    if (!it->path().filename().native().starts_with('.')) entries.push_back(it->path());
  }
  std::sort(entries.begin(), entries.end());
  return entries;
}

template <class Test>
Paths Select(Paths paths, const Test& test) {
  std::erase_if(paths, [&](const fs::path& path) { return !test(path); });
  return paths;
}

// As in "a, b and c".
std::string Enumerate(const Paths& paths) {
  constexpr size_t kMostShown = 6;
  std::string text;
  for (size_t i = 0; i < paths.size(); ++i) {
    if (i == kMostShown) return StrCat(text, " and ", paths.size() - i, " more");
    if (i > 0) text += i + 1 < paths.size() ? ", " : " and ";
    text += paths[i];
  }
  return text;
}

// The start of a file, then its end. Empty if it cannot be read, since it is only a candidate.
std::string Sample(const fs::path& path) {
  if (!IsFile(path)) return "";
  try {
    ByteReader reader = ByteReader::Open(path);
    std::string sample(reader.Take(std::min<uint64_t>(kSampleBytes, reader.remaining())));
    if (reader.remaining() > kSampleBytes) reader.Skip(reader.remaining() - kSampleBytes);
    return sample.append(reader.Peek(kSampleBytes));
  } catch (const Error&) {
    return "";
  }
}

// Whether the file is text, in any encoding, and has both `words` near its start or its end.
bool IsTextWith(const fs::path& path, std::string_view first, std::string_view second) {
  std::string sample = Sample(path);
  if (!IsText(sample)) return false;
  std::erase(sample, '\0');  // Enough to find ASCII in UTF-16.
  return sample.find(first) != std::string::npos && sample.find(second) != std::string::npos;
}

bool IsPirProgram(const fs::path& path) {
  return path.extension() == ".json" && IsTextWith(path, "\"base_code\"", "\"magic\"");
}

// Some names are taken at their word, so that a damaged program is reported and not passed over.
bool IsPlainlyProgram(const fs::path& path) {
  return ((path.extension() == ".pdmodel" || path.filename() == "__model__") && IsFile(path)) ||
         IsPirProgram(path);
}

bool MayBeProgram(const fs::path& path) {
  const bool named = path.filename() == "model" || path.extension() == ".pbtxt" ||
                     (path.extension() == ".json" && IsFile(WithSuffix(path, ".pdiparams")));
  if (named) return IsFile(path);
  return StartsBinaryProgram(Sample(path)) ||
         (path.extension() != ".md" && IsTextWith(path, "blocks {", "ops {"));
}

Paths ProgramsIn(const fs::path& folder) {
  const Paths entries = List(folder);
  const Paths plain = Select(entries, IsPlainlyProgram);
  return plain.empty() ? Select(entries, MayBeProgram) : plain;
}

Paths ProgramsWithPrefix(const std::string& prefix) {
  const Paths files = Select({prefix + ".pdmodel", prefix + ".json"}, IsFile);
  return files.size() > 1 ? Select(files, IsPlainlyProgram) : files;
}

// What a folder without a program has instead.
std::string ExplainFolder(const fs::path& folder) {
  const Paths entries = List(folder);
  if (entries.empty()) return "It is empty, or cannot be read";
  const Paths inner = Select(entries, [](const fs::path& entry) {
    return IsFolder(entry) && !Select(List(entry), IsPlainlyProgram).empty();
  });
  if (!inner.empty()) return "There is one further down, in " + Enumerate(inner);
  for (const fs::path& entry : entries) {
    if (entry.extension() == ".pdparams") {
      return entry.string() +
             " is a training checkpoint, a pickle with no program: export the model with "
             "paddle.jit.save";
    }
  }
  return "It has " + Enumerate(entries);
}

[[noreturn]] void FailToFindProgram(const std::string& path) {
  if (IsFolder(path)) {
    Fail(ErrorCode::kNotFound, path,
         ": the folder holds no program (a .pdmodel, a Paddle 3 .json or a __model__ file). ",
         ExplainFolder(path));
  }
  std::error_code cause;
  if (!fs::status_known(fs::status(path, cause))) Fail(ErrorCode::kIo, path, ": ", cause.message());
  if (fs::is_symlink(path, cause)) {
    Fail(ErrorCode::kNotFound, path, ": this is a symbolic link to a file that does not exist");
  }
  const Paths nearby = Select(List(FolderOf(path)), IsPlainlyProgram);
  Fail(ErrorCode::kNotFound, path,
       ": no such file or folder, nor a .pdmodel or .json file with this prefix",
       nearby.empty() ? "" : ". Beside it: " + Enumerate(nearby));
}

// Whether `file` is the PREFIX.pdiparams of some PREFIX.pdmodel or PREFIX.json.
bool BelongsToProgram(const fs::path& file) {
  return file.extension() == ".pdiparams" && !ProgramsWithPrefix(WithSuffix(file, "")).empty();
}

}  // namespace

bool IsFolder(const std::string& path) { return fs::is_directory(Status(path)); }

std::string FindProgram(const std::string& path) {
  const fs::file_status status = Status(path);
  if (fs::exists(status) && !fs::is_directory(status)) return path;
  Paths found = ProgramsWithPrefix(path);
  if (fs::is_directory(status)) {
    for (fs::path& program : ProgramsIn(path)) found.push_back(std::move(program));
  }
  if (found.empty()) FailToFindProgram(path);
  OAR_ENFORCE(found.size() == 1, path, ": there is more than one program: ", Enumerate(found),
              ". Name the one to use");
  return found.front();
}

bool StaysInsideFolder(const std::string& name) {
  return name.find('\0') == std::string::npos && !name.starts_with('/') &&
         StrCat('/', name, '/').find("/../") == std::string::npos;
}

std::string FindWeightFile(const std::string& folder, const std::string& name) {
  std::string path = StrCat(folder, folder.ends_with('/') ? "" : "/", name);
  return StaysInsideFolder(name) && IsFile(path) ? path : "";
}

WeightsLocation FindWeights(const std::string& program, const std::set<std::string>& names,
                            bool by_content) {
  const fs::path own = WithSuffix(program, ".pdiparams");
  // Even a broken link is meant as the weights, and has to be reported.
  std::error_code ignored;
  if (fs::exists(fs::symlink_status(own, ignored))) return {own, IsFolder(own)};

  const fs::path folder = FolderOf(program);
  const auto is_combined = [&](const fs::path& file) {
    return IsFile(file) && !names.contains(file.filename());
  };
  Paths found =
      Select({folder / "__params__", folder / "params", folder / "__variables__"}, is_combined);
  const auto separate = std::find_if(names.begin(), names.end(), [&](const std::string& name) {
    return !FindWeightFile(folder, name).empty();
  });
  if (separate != names.end()) {
    OAR_ENFORCE(found.empty(), program, ": the weights could be in ", Enumerate(found),
                " or in separate files such as ", FindWeightFile(folder, *separate),
                ". Choose the file or the folder with --params");
    return {folder, true};
  }

  // Paddle 1.x lets the file have any name. Later releases tie it to the program's.
  const fs::path suffix = fs::path(program).extension();
  const bool has_prefix = suffix == ".pdmodel" || suffix == ".json";
  Paths others;
  if (found.empty() && by_content) {
    others = Select(List(folder), [](const fs::path& file) {
      return StartsTensorRecord(Sample(file)) && !BelongsToProgram(file);
    });
    found = Select(others,
                   [&](const fs::path& file) { return !has_prefix || file.stem() == own.stem(); });
    if (found.size() == 1) {
      Log(LogLevel::kWarning, "taking the weights from ", found.front().native(),
          ", the only such file beside the program");
    }
  }
  OAR_ENFORCE(found.size() <= 1, program, ": the weights could be in any of ", Enumerate(found),
              ". Choose one with --params");
  if (!found.empty()) return {found.front()};

  std::string hint = StrCat("there is no ", has_prefix ? own.native() : "combined weights file",
                            ", and no file for each weight, beside the program");
  if (!others.empty()) hint += "; tensors are in " + Enumerate(others);
  if (const fs::path checkpoint = WithSuffix(program, ".pdparams"); IsFile(checkpoint)) {
    hint += StrCat("; ", checkpoint.native(),
                   " is a training checkpoint, a pickle that oar never opens");
  }
  return {.hint = hint};
}

}  // namespace oar
