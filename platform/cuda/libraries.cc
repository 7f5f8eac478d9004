#include "platform/cuda/libraries.h"

#include <dlfcn.h>

#include <array>
#include <climits>

namespace oar {
namespace {

void* Open(const std::string& file) { return dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL); }

// Null, with the reason in dlerror(), unless every file opens.
void* OpenWithParts(const LibraryFiles& files) {
  void* library = Open(files.name);
  if (library == nullptr) return nullptr;
  std::array<char, PATH_MAX> folder{};
  dlinfo(library, RTLD_DI_ORIGIN, folder.data());
  for (const std::string& part : files.parts) {
    if (Open(StrCat(folder.data(), '/', part)) == nullptr && Open(part) == nullptr) return nullptr;
  }
  return library;
}

}  // namespace

Symbols OpenLibrary(const char* title, const std::vector<LibraryFiles>& versions) {
  std::string reasons;
  for (const LibraryFiles& files : versions) {
    if (void* library = OpenWithParts(files)) {
      return [library, file = files.name](const char* name) {
        void* function = dlsym(library, name);
        if (function == nullptr) Fail(ErrorCode::kDevice, file, " lacks the function ", name);
        return function;
      };
    }
    reasons += StrCat(reasons.empty() ? "" : "; ", dlerror());  // NOLINT(concurrency-mt-unsafe)
  }
  Fail(ErrorCode::kDevice, "this model needs ", title,
       " on the CUDA place: install it, or add its folder to LD_LIBRARY_PATH (", reasons, ")");
}

}  // namespace oar
