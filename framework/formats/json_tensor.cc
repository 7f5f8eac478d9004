// Tensors and LoDs written as JSON. oar/tensor_files.h describes the forms.
#include <algorithm>
#include <set>
#include <vector>

#include "framework/formats/json_elements.h"
#include "framework/formats/text.h"
#include "oar/tensor_files.h"

namespace oar {
namespace {

std::vector<int64_t> ReadIntegers(const JsonValue& list, std::string_view what) {
  OAR_ENFORCE(list.IsArray(), what, " must be a list of integers, but found ", JsonText(list));
  std::vector<int64_t> numbers;
  for (const JsonValue& item : list.GetArray()) {
    OAR_ENFORCE(item.IsInt64(), what, " must hold integers, but found ", JsonText(item));
    numbers.push_back(item.GetInt64());
  }
  return numbers;
}

LoD ReadLoD(const JsonValue& value) {
  LoD lod;
  if (!value.IsArray() || (!value.Empty() && !value[0].IsArray())) {
    lod.AddLevel(ReadIntegers(value, "a LoD"));
    return lod;
  }
  for (const JsonValue& level : value.GetArray()) lod.AddLevel(ReadIntegers(level, "a LoD level"));
  return lod;
}

void CheckKeys(const JsonValue& object) {
  std::set<std::string_view> unused = {"name", "dtype", "shape", "lod", "data"};
  for (const auto& member : object.GetObject()) {
    const std::string_view key = StringOf(member.name);
    OAR_ENFORCE(key != "file", "this result is saved in ", JsonText(member.value),
                ": give that file");
    OAR_ENFORCE(unused.erase(key) == 1, "the key ", Quote(key),
                " is unknown or repeated: a tensor has 'dtype', 'shape', 'lod' and 'data'");
  }
}

class TensorReader {
 public:
  TensorReader(std::string_view json, const VariableInfo& declared)
      : json_(json),
        declared_(declared),
        dtype_(declared.dtype == DataType::kUndefined ? DataType::kFloat32 : declared.dtype),
        most_levels_(std::clamp(declared.lod_level, 0, LoD::kMaxLevels)),
        outline_(most_levels_) {}

  Tensor Read() {
    const JsonDocument document = ParseJson(json_, &outline_);
    if (!document.IsObject()) return ReadLists(document);
    // All that `oar run --json` prints will do as well as its one entry.
    const JsonValue* outputs = FindMember(document, "outputs");
    if (outputs == nullptr) return ReadEntry(document);
    OAR_ENFORCE(outputs->IsArray() && outputs->Size() == 1 && (*outputs)[0].IsObject(),
                "a feed is one tensor: give one entry of 'outputs'");
    return ReadEntry((*outputs)[0]);
  }

 private:
  Tensor ReadEntry(const JsonValue& object) {
    CheckKeys(object);
    if (const JsonValue* name = FindMember(object, "dtype")) {
      OAR_ENFORCE(name->IsString(), "'dtype' must be a name such as \"float32\", not ",
                  JsonText(*name));
      dtype_ = ParseDataType(StringOf(*name));
    }
    const JsonValue* data = FindMember(object, "data");
    OAR_ENFORCE(data != nullptr, "the JSON object has no 'data'");
    OAR_ENFORCE(outline_.outermost_lists() == (data->IsArray() ? 1 : 0),
                "the JSON has more than one 'data'");
    const JsonValue* shape = FindMember(object, "shape");
    const Tensor tensor = shape != nullptr ? ReadFlat(*data, Dims(ReadIntegers(*shape, "'shape'")))
                                           : ReadLists(*data);
    const JsonValue* lod = FindMember(object, "lod");
    if (lod == nullptr || lod->IsNull()) return tensor;
    OAR_ENFORCE(tensor.lod().empty(),
                "the LoD is given twice: by 'lod', and by the nesting of 'data'");
    return tensor.WithLoD(ReadLoD(*lod));
  }

  Tensor ReadFlat(const JsonValue& data, const Dims& dims) const {
    OAR_ENFORCE(dims.known(), "the shape ", dims, " has a negative dim");
    const int64_t count = data.IsArray() ? outline_.outermost_length() : 1;
    OAR_ENFORCE(count == dims.numel(), "the shape ", dims, " needs ", dims.numel(),
                " elements in a flat list, but 'data' has ", count);
    return ReadElements(data, dims, 1);
  }

  Tensor ReadLists(const JsonValue& data) const {
    const int rank = std::max(declared_.dims.rank(), declared_.lod_level > 0 ? 1 : 0);
    int depth = outline_.depth();
    if (data.IsArray() && !outline_.has_elements()) {
      depth =
          std::max(depth, rank + most_levels_);  // Empty lists do not show what they would hold.
    } else if (depth > rank && ElementAccess(dtype_).is_complex) {
      --depth;  // The innermost lists are pairs.
    }
    if (depth == 0) return ReadElements(data, Dims::Filled(rank, 1), 0);
    const int levels = std::clamp(depth - rank, 0, most_levels_);
    auto [dims, lod] = outline_.Shape(depth, levels, declared_.dims);
    return ReadElements(data, dims, depth).WithLoD(std::move(lod));
  }

  Tensor ReadElements(const JsonValue& data, const Dims& dims, int depth) const {
    Tensor tensor(dtype_, dims);
    ElementWriter writer(tensor, depth);
    if (data.IsArray()) {
      ParseJson(json_, &writer);
    } else {
      writer.Item(data);
    }
    return tensor;
  }

  std::string_view json_;
  const VariableInfo& declared_;
  DataType dtype_;
  int most_levels_;
  ListOutline outline_;
};

}  // namespace

Tensor ParseTensor(std::string_view json, const VariableInfo& declared) {
  return TensorReader(json, declared).Read();
}

LoD ParseLoD(std::string_view json) { return ReadLoD(ParseJson(ToUtf8(std::string(json)))); }

}  // namespace oar
