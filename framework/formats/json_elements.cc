#include "framework/formats/json_elements.h"

#include <algorithm>
#include <cmath>

namespace oar {
namespace {

AnyNumber ReadNumber(const JsonValue& value, int64_t index) {
  if (value.IsInt64()) return value.GetInt64();
  if (value.IsUint64()) return value.GetUint64();
  if (value.IsNumber()) return value.GetDouble();
  if (value.IsBool()) return int64_t{value.GetBool() ? 1 : 0};
  const std::string_view text = value.IsString() ? StringOf(value) : "";
  if (text == "inf") return double{INFINITY};
  if (text == "-inf") return -double{INFINITY};
  OAR_ENFORCE(text == "nan", "element ", index, " should be a number, but is ", JsonText(value));
  return double{NAN};
}

}  // namespace

void ListOutline::StartList() {
  if (open_lists_++ == depth()) layers_.emplace_back();
}

void ListOutline::EndList(int64_t length) {
  Layer& layer = layers_[--open_lists_];
  if (layer.lists++ == 0) layer.length = length;
  if (length != layer.length && !layer.other_length) layer.other_length = length;
  if (open_lists_ <= most_levels_) layer.sequence_lengths.push_back(length);
}

void ListOutline::Item(const JsonValue& value) {
  OAR_ENFORCE(!value.IsObject(), "an element should be a number, but is an object");
  if (!shallowest_element_ || open_lists_ < shallowest_element_->depth) {
    shallowest_element_ = {open_lists_, JsonText(value)};
  }
}

std::pair<Dims, LoD> ListOutline::Shape(int depth, int levels, const Dims& fallback) const {
  if (shallowest_element_ && shallowest_element_->depth < depth) {
    Fail(ErrorCode::kInvalidArgument, "the lists are not all nested equally deep: found ",
         shallowest_element_->text, " where there should be a list");
  }
  LoD lod;
  for (int level = 1; level <= levels; ++level) {
    lod.AddLevel();
    if (level >= this->depth()) continue;
    for (const int64_t length : layers_[level].sequence_lengths) lod.AddSequence(length);
  }
  Dims dims = {lod.empty() ? outermost_length() : lod[-1].back()};
  for (int axis = 1; axis < depth - levels; ++axis) {
    if (levels + axis >= this->depth()) {
      dims.push_back(axis < fallback.rank() ? std::max<int64_t>(fallback[axis], 0) : 0);
      continue;
    }
    const Layer& layer = layers_[levels + axis];
    OAR_ENFORCE(!layer.other_length, "the lists along axis ", axis,
                " differ in length: ", layer.length, " and ", layer.other_length.value_or(0),
                ". Only the sequences of an input with a lod_level may, and each is a list of "
                "rows, as in [[[1], [2]], [[3]]]");
    dims.push_back(layer.length);
  }
  return {dims, lod};
}

void ElementWriter::StartList() {
  OAR_ENFORCE(++open_lists_ <= depth_ + (access_.is_complex ? 1 : 0), "element ", count_,
              " should be a number, but is a list");
}

void ElementWriter::EndList(int64_t length) {
  if (open_lists_-- <= depth_) return;
  OAR_ENFORCE(length == 2, "a complex number is a pair, but found a list of ", length);
  Append({pair_[0].real, pair_[1].RoundedReal()});
  pair_.clear();
}

void ElementWriter::Item(const JsonValue& value) {
  const AnyElement element{ReadNumber(value, count_)};
  // From here on float64 skips integers, so parsing may have changed the number already.
  OAR_ENFORCE(!(access_.is_integer && value.IsDouble() && std::abs(value.GetDouble()) >= 0x1p53),
              "element ", count_, " is ", JsonText(value), ", which ", dtype_,
              " cannot hold exactly");
  if (open_lists_ <= depth_) return Append(element);
  if (pair_.size() < 2) pair_.push_back(element);
}

void ElementWriter::Append(const AnyElement& element) {
  OAR_ENFORCE(access_.store(element, elements_, count_) != Change::kLost, "element ", count_,
              " is ", element, ", which ", dtype_, " cannot hold exactly");
  ++count_;
}

}  // namespace oar
