// JSON, as every reader in oar parses it.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "framework/formats/file_limits.h"
#include "oar/error.h"

namespace oar {
[[noreturn]] void FailJsonAccess(const char* condition);
}

// Reading a value as what it is not, such as GetInt64() of a string, an absent member or an index
// past the end, throws kBadFile. A reader checks for itself only to give a better message.
#define RAPIDJSON_ASSERT_THROWS
#define RAPIDJSON_ASSERT(condition) ((condition) ? void() : ::oar::FailJsonAccess(#condition))
#define RAPIDJSON_NOEXCEPT_ASSERT(condition)
// A host program may have another RapidJSON, configured otherwise.
#define RAPIDJSON_NAMESPACE oar_rapidjson
#include <rapidjson/document.h>

namespace oar {

// RapidJSON's own allocator returns null when memory runs out, and nothing checks for it.
struct JsonAllocator : oar_rapidjson::CrtAllocator {
  void* Malloc(size_t bytes) { return Realloc(nullptr, 0, bytes); }
  void* Realloc(void* memory, size_t old_bytes, size_t bytes);
};

using JsonDocument = oar_rapidjson::GenericDocument<
    oar_rapidjson::UTF8<>, oar_rapidjson::MemoryPoolAllocator<JsonAllocator>, JsonAllocator>;
using JsonValue = JsonDocument::ValueType;

// Is told of nested lists as the parser meets them, since a document would take 16 bytes for each
// item. It must throw if an item is an object.
class JsonListReader {
 public:
  virtual ~JsonListReader() = default;
  virtual void StartList() = 0;
  virtual void EndList(int64_t length) = 0;
  virtual void Item(const JsonValue& value) = 0;
};

// Keeps 64-bit integers exact, rounds other numbers correctly, and takes NaN and Infinity as Python
// writes them. `text` is UTF-8 and is not kept. Throws kBadFile with the line and column.
// No document nests deeper than kMaxJsonDepth, so a reader may recurse.
// With `data`, a list that is the whole text, or the value of a key "data", goes there, and the
// document has an empty list in its place.
JsonDocument ParseJson(std::string_view text, JsonListReader* data = nullptr);

inline std::string_view StringOf(const JsonValue& value) {
  return {value.GetString(), value.GetStringLength()};
}

// Null if `object` has no such member, or is no object.
const JsonValue* FindMember(const JsonValue& object, std::string_view key);

// For messages: a scalar as it is written, shortened if long, or else "a list" or "an object".
std::string JsonText(const JsonValue& value);

}  // namespace oar
