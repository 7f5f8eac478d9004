// The JSON that the command writes.
#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

namespace oar::cli {

struct Json;
using JsonFields = std::vector<std::pair<std::string, Json>>;

struct Json {
  struct Number {
    std::string digits;
  };
  // Its items are made as they are written, so that a tensor is never in memory as JSON.
  struct List {
    size_t size;
    std::function<Json(size_t)> item;
  };

  // NOLINTBEGIN(google-explicit-constructor): a value is written as itself.
  Json() = default;  // null
  Json(bool flag) : value(flag) {}
  Json(std::integral auto number) : value(Number{std::to_string(number)}) {}
  // The shortest digits that read back the same. JSON has no inf or nan, so they are strings.
  Json(float number);
  Json(double number);
  // A byte that is not valid UTF-8 becomes four characters, as in \xff.
  Json(std::string_view text) : value(std::string(text)) {}
  Json(const std::string& text) : value(text) {}
  Json(const char* text) : value(std::string(text)) {}
  Json(List list) : value(std::move(list)) {}
  Json(JsonFields fields) : value(std::move(fields)) {}
  // NOLINTEND(google-explicit-constructor)

  std::variant<std::monostate, bool, Number, std::string, List, JsonFields> value;
};

inline Json JsonObject(JsonFields fields) { return {std::move(fields)}; }
// With so many decimals.
Json JsonFixed(double number, int decimals);

template <class Range, class ToJson = std::identity>
Json JsonList(const Range& items, const ToJson& to_json = {}) {
  std::vector<Json> values;
  values.reserve(items.size());
  for (const auto& item : items) values.emplace_back(to_json(item));
  return Json::List{items.size(), [values = std::move(values)](size_t i) { return values[i]; }};
}

// Both write one line, with its end.
std::string JsonLine(const Json& json);
void PrintJson(const Json& json);

}  // namespace oar::cli
