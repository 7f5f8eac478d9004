#include "framework/formats/json_tensor.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <vector>

#include "framework/formats/any_element.h"
#include "framework/formats/text.h"

namespace oar {
namespace {

using Values = std::vector<const JsonValue*>;

long double ReadNumber(const JsonValue& value, int64_t index) {
  if (value.IsInt64()) return value.GetInt64();
  if (value.IsUint64()) return value.GetUint64();
  if (value.IsNumber()) return value.GetDouble();
  if (value.IsBool()) return value.GetBool() ? 1 : 0;
  const std::string_view text = value.IsString() ? StringOf(value) : "";
  if (text == "inf") return INFINITY;
  if (text == "-inf") return -INFINITY;
  OAR_ENFORCE(text == "nan", "element ", index, " should be a number, but is ", JsonText(value));
  return NAN;
}

// Writes a tensor's elements in order.
class ElementWriter {
 public:
  explicit ElementWriter(Tensor& tensor)
      : dtype_(tensor.dtype()), access_(dtype_), elements_(tensor.mutable_raw()) {}

  void Append(const JsonValue& value) {
    AnyElement element;
    if (access_.is_complex && value.IsArray()) {
      OAR_ENFORCE(value.Size() == 2, "a complex number is a pair, but found a list of ",
                  value.Size());
      element = {ReadNumber(value[0], count_), static_cast<double>(ReadNumber(value[1], count_))};
    } else {
      element.real = ReadNumber(value, count_);
    }
    // From here on float64 skips integers, so parsing may have changed the number already.
    const bool doubtful =
        access_.is_integer && value.IsDouble() && std::abs(element.real) >= 0x1p53;
    OAR_ENFORCE(!doubtful && access_.store(element, elements_, count_) != Change::kLost, "element ",
                count_, " is ", JsonText(value), ", which ", dtype_, " cannot hold exactly");
    ++count_;
  }

  // Appends all that lies `depth` lists down.
  void AppendNested(const JsonValue& value, int depth) {
    if (depth == 0) return Append(value);
    for (const JsonValue& item : value.GetArray()) AppendNested(item, depth - 1);
  }

 private:
  DataType dtype_;
  ElementAccess access_;
  void* elements_;
  int64_t count_ = 0;
};

struct Nesting {
  int depth = 0;  // Of the deepest list.
  bool has_elements = false;
};

Nesting Measure(const JsonValue& value) {
  if (!value.IsArray()) return {0, true};
  Nesting nesting{1, false};
  for (const JsonValue& item : value.GetArray()) {
    const Nesting inner = Measure(item);
    nesting = {std::max(nesting.depth, inner.depth + 1),
               nesting.has_elements || inner.has_elements};
  }
  return nesting;
}

void RequireList(const JsonValue& value) {
  OAR_ENFORCE(value.IsArray(), "the lists are not all nested equally deep: found ", JsonText(value),
              " where there should be a list");
}

// The items of all `lists`, in order.
Values ItemsOf(const Values& lists) {
  Values items;
  for (const JsonValue* list : lists) {
    for (const JsonValue& item : list->GetArray()) items.push_back(&item);
  }
  return items;
}

// The length that all `lists` have, which is that of `axis`.
int64_t CommonLength(const Values& lists, int axis) {
  for (const JsonValue* list : lists) {
    RequireList(*list);
    OAR_ENFORCE(
        list->Size() == lists.front()->Size(), "the lists along axis ", axis,
        " differ in length: ", lists.front()->Size(), " and ", list->Size(),
        ". Only the sequences of an input with a lod_level may, and each is a list of rows, "
        "as in [[[1], [2]], [[3]]]");
  }
  return lists.front()->Size();
}

// The shape and the LoD of lists nested `depth` deep, of which `levels` levels are sequences.
// Where the lists are empty and so cannot tell a dim, it is that of `fallback`.
std::pair<Dims, LoD> FindShape(const JsonValue& root, int depth, int levels, const Dims& fallback) {
  Dims dims;
  LoD lod;
  if (depth == 0) return {};
  RequireList(root);
  Values lists = {&root};
  for (int level = 0; level < levels; ++level) {
    lists = ItemsOf(lists);
    lod.AddLevel();
    for (const JsonValue* sequence : lists) {
      RequireList(*sequence);
      lod.AddSequence(sequence->Size());
    }
  }
  dims.push_back(lod.empty() ? root.Size() : lod[-1].back());
  for (int axis = 1; axis < depth - levels; ++axis) {
    lists = ItemsOf(lists);
    const int64_t declared = axis < fallback.rank() ? std::max<int64_t>(fallback[axis], 0) : 0;
    dims.push_back(lists.empty() ? declared : CommonLength(lists, axis));
  }
  return {dims, lod};
}

Tensor ReadLists(const JsonValue& root, DataType dtype, const VariableInfo& declared) {
  const int rank = std::max(declared.dims.rank(), declared.lod_level > 0 ? 1 : 0);
  const int most_levels = std::clamp(declared.lod_level, 0, LoD::kMaxLevels);
  const Nesting nesting = Measure(root);
  int depth = nesting.depth;
  if (!nesting.has_elements) {
    depth = std::max(depth, rank + most_levels);  // No list can show what an empty one would hold.
  } else if (depth > rank && ElementAccess(dtype).is_complex) {
    --depth;  // The innermost lists are pairs.
  }
  const int levels = std::clamp(depth - rank, 0, most_levels);
  auto [dims, lod] = FindShape(root, depth, levels, declared.dims);
  Tensor tensor(dtype, depth == 0 ? Dims::Filled(rank, 1) : dims);
  ElementWriter(tensor).AppendNested(root, depth);
  return tensor.WithLoD(std::move(lod));
}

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

// `data` is flat, and the shape is not allocated until the data is known to fill it.
Tensor ReadFlat(const JsonValue& data, DataType dtype, const Dims& dims) {
  OAR_ENFORCE(dims.known(), "the shape ", dims, " has a negative dim");
  const int64_t count = data.IsArray() ? data.Size() : 1;
  OAR_ENFORCE(count == dims.numel(), "the shape ", dims, " needs ", dims.numel(),
              " elements in a flat list, but 'data' has ", count);
  Tensor tensor(dtype, dims);
  ElementWriter(tensor).AppendNested(data, data.IsArray() ? 1 : 0);
  return tensor;
}

Tensor ReadEntry(const JsonValue& object, DataType dtype, const VariableInfo& declared) {
  CheckKeys(object);
  if (const JsonValue* name = FindMember(object, "dtype")) {
    OAR_ENFORCE(name->IsString(), "'dtype' must be a name such as \"float32\", not ",
                JsonText(*name));
    dtype = ParseDataType(StringOf(*name));
  }
  const JsonValue* data = FindMember(object, "data");
  OAR_ENFORCE(data != nullptr, "the JSON object has no 'data'");
  const JsonValue* shape = FindMember(object, "shape");
  const Tensor tensor = shape != nullptr
                            ? ReadFlat(*data, dtype, Dims(ReadIntegers(*shape, "'shape'")))
                            : ReadLists(*data, dtype, declared);
  const JsonValue* lod = FindMember(object, "lod");
  if (lod == nullptr || lod->IsNull()) return tensor;
  OAR_ENFORCE(tensor.lod().empty(),
              "the LoD is given twice: by 'lod', and by the nesting of 'data'");
  return tensor.WithLoD(ReadLoD(*lod));
}

}  // namespace

Tensor ReadJsonTensor(const JsonValue& value, const VariableInfo& declared) {
  const DataType dtype =
      declared.dtype == DataType::kUndefined ? DataType::kFloat32 : declared.dtype;
  if (!value.IsObject()) return ReadLists(value, dtype, declared);
  // All that `oar run --json` prints will do as well as its one entry.
  const JsonValue* outputs = FindMember(value, "outputs");
  if (outputs == nullptr) return ReadEntry(value, dtype, declared);
  OAR_ENFORCE(outputs->IsArray() && outputs->Size() == 1 && (*outputs)[0].IsObject(),
              "a feed is one tensor: give one entry of 'outputs'");
  return ReadEntry((*outputs)[0], dtype, declared);
}

Tensor ParseTensor(std::string_view json, const VariableInfo& declared) {
  return ReadJsonTensor(ParseJson(json), declared);
}

LoD ParseLoD(std::string_view json) { return ReadLoD(ParseJson(json)); }

}  // namespace oar
