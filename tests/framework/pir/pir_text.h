// Writes small Paddle 3 programs.
#pragma once

#include <string>
#include <vector>

#include "oar/error.h"

namespace oar::testing {

using Texts = std::vector<std::string>;

inline std::string List(const Texts& items) {
  std::string text = "[";
  for (const std::string& item : items) text += (text.size() > 1 ? "," : "") + item;
  return text + "]";
}

// A type, or an attribute's value.
inline std::string Tagged(const std::string& kind, const std::string& data) {
  return StrCat(R"({"#":")", kind, R"(","D":)", data, "}");
}

inline std::string TensorOf(const std::string& element, const std::string& dims,
                            const std::string& kind = "0.t_dtensor") {
  return Tagged(kind, StrCat(R"([{"#":"0.t_)", element, R"("},[)", dims, R"(],"NCHW",[],0])"));
}

inline std::string Attr(const std::string& name, const std::string& kind, const std::string& data) {
  return StrCat(R"({"N":")", name, R"(","AT":)", Tagged(kind, data), "}");
}

inline std::string Text(const std::string& name, const std::string& text,
                        const std::string& kind = "0.a_str") {
  return Attr(name, kind, StrCat('"', text, '"'));
}

inline std::string Array(const std::string& name, const std::string& kind, const Texts& numbers) {
  Texts items;
  for (const std::string& number : numbers) items.push_back(Tagged(kind, number));
  return Attr(name, "0.a_array", List(items));
}

struct Typed {
  int id;
  std::string type = TensorOf("f32", "-1");
};

inline std::string Definitions(const std::vector<Typed>& values, char key) {
  Texts items;
  for (const Typed& value : values) {
    items.push_back(StrCat("{\"", key, "\":", value.id, R"(,"TT":)", value.type, "}"));
  }
  return List(items);
}

inline std::string Op(const std::string& name, const std::vector<int>& operands,
                      const std::vector<Typed>& results, const Texts& attrs = {},
                      const Texts& regions = {}) {
  Texts ids;
  for (const int id : operands) ids.push_back(StrCat(R"({"%":)", id, "}"));
  return StrCat(R"({"#":")", name, R"(","I":)", List(ids), R"(,"O":)", Definitions(results, '%'),
                R"(,"A":)", List(attrs), R"(,"regions":)", List(regions), "}");
}

inline std::string Region(const Texts& ops, const std::vector<Typed>& arguments = {}) {
  return StrCat(R"({"blocks":[{"args":)", Definitions(arguments, '#'), R"(,"ops":)", List(ops),
                "}]}");
}

inline std::string Program(const Texts& ops, int version = 1) {
  return StrCat(R"({"base_code":{"magic":"pir","version":)", version, R"(},"program":{"regions":[)",
                Region(ops), "]}}");
}

inline std::string Data(const Typed& value, const std::string& name) {
  return Op("1.data", {}, {value}, {Text("name", name)});
}

inline std::string Fetch(int id, int column = 0) {
  return Op("1.fetch", {id}, {{1000 + column}},
            {Text("name", StrCat("out", column)), Attr("col", "0.a_i32", StrCat(column))});
}

// One element, of float32 or int64.
inline std::string Full(int id, double value, const std::string& dtype = "float32") {
  return Op("1.full", {}, {{id, TensorOf(dtype == "int64" ? "i64" : "f32", "1")}},
            {Attr("shape", "1.a_intarray", "[1]"), Attr("value", "0.a_f64", StrCat(value)),
             Text("dtype", dtype, "1.a_dtype"), Attr("place", "1.a_place", R"([1,0,""])")});
}

inline std::string IntArray(int id, const Texts& numbers) {
  return Op("1.full_int_array", {}, {{id, TensorOf("i64", StrCat(numbers.size()))}},
            {Array("value", "0.a_i64", numbers), Text("dtype", "int64", "1.a_dtype")});
}

inline std::string Yield(const std::vector<int>& ids) { return Op("2.yield", ids, {}); }

}  // namespace oar::testing
