// A tensor's elements as nested JSON lists. The text is parsed twice, first for the shape and then
// for the values, so that nothing but the tensor is allocated.
#pragma once

#include <optional>
#include <vector>

#include "framework/formats/any_element.h"
#include "framework/formats/json.h"
#include "oar/tensor.h"

namespace oar {

// The lengths of the lists at each depth, where the outermost list is at depth 0.
class ListOutline final : public JsonListReader {
 public:
  // The lists at depths 1 to `most_levels` may be sequences.
  explicit ListOutline(int most_levels) : most_levels_(most_levels) {}

  void StartList() override;
  void EndList(int64_t length) override;
  void Item(const JsonValue& value) override;

  int depth() const { return static_cast<int>(layers_.size()); }
  bool has_elements() const { return shallowest_element_.has_value(); }
  int64_t outermost_lists() const { return layers_.empty() ? 0 : layers_[0].lists; }
  int64_t outermost_length() const { return layers_[0].length; }

  // The shape and the LoD of elements that lie `depth` lists down, of which `levels` levels are
  // sequences. Where the lists are empty and so cannot tell a dim, it is that of `fallback`.
  std::pair<Dims, LoD> Shape(int depth, int levels, const Dims& fallback) const;

 private:
  struct Layer {
    int64_t lists = 0;
    int64_t length = 0;  // Of the first list.
    std::optional<int64_t> other_length;
    std::vector<int64_t> sequence_lengths;
  };
  struct Element {
    int depth;
    std::string text;
  };

  int most_levels_;
  int open_lists_ = 0;
  std::vector<Layer> layers_;
  std::optional<Element> shallowest_element_;
};

// Fills a tensor, in order, with what lies `depth` lists down. A list there is a complex number.
class ElementWriter final : public JsonListReader {
 public:
  ElementWriter(Tensor& tensor, int depth)
      : dtype_(tensor.dtype()), access_(dtype_), elements_(tensor.mutable_raw()), depth_(depth) {}

  void StartList() override;
  void EndList(int64_t length) override;
  void Item(const JsonValue& value) override;

 private:
  void Append(const AnyElement& element);

  DataType dtype_;
  ElementAccess access_;
  void* elements_;
  int depth_;
  int open_lists_ = 0;
  int64_t count_ = 0;
  std::vector<AnyElement> pair_;
};

}  // namespace oar
