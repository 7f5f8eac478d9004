#include "oar/tensor.h"

#include "framework/core/bools.h"
#include "platform/buffer.h"

namespace oar {
namespace {

int64_t CheckedCount(DataType dtype, const Dims& dims) {
  OAR_ENFORCE(SizeOf(dtype) > 0, "a tensor cannot hold elements of type ", dtype);
  OAR_ENFORCE(dims.known(), "a tensor cannot have the shape ", dims, ": a dim is negative");
  return dims.numel();
}

// The bytes are not initialised.
std::shared_ptr<void> NewElements(size_t bytes, std::shared_ptr<Allocator> allocator) {
  const auto buffer = std::make_shared<Buffer>(allocator ? Buffer(std::move(allocator)) : Buffer());
  return {buffer, buffer->Reserve(bytes)};
}

}  // namespace

Tensor::Tensor(DataType dtype, const Dims& dims, std::shared_ptr<Allocator> allocator)
    : dtype_(dtype), dims_(dims), numel_(CheckedCount(dtype, dims)) {
  data_ = NewElements(bytes(), std::move(allocator));
  if (numel_ > 0) std::memset(mutable_raw(), 0, bytes());
}

Tensor Tensor::Borrow(const void* elements, DataType dtype, const Dims& dims,
                      std::shared_ptr<const void> owner) {
  Tensor tensor;
  tensor.numel_ = CheckedCount(dtype, dims);
  const size_t alignment =
      VisitDataType(dtype, [](auto element) { return alignof(decltype(element)); });
  OAR_ENFORCE(elements != nullptr || tensor.numel_ == 0, "a tensor cannot borrow a null pointer");
  OAR_ENFORCE(reinterpret_cast<uintptr_t>(elements) % alignment == 0, "borrowed ", dtype,
              " elements must be aligned to ", alignment, " bytes");
  tensor.dtype_ = dtype;
  tensor.dims_ = dims;
  tensor.borrowed_ = true;
  tensor.data_ = {std::move(owner), elements};
  return tensor;
}

Tensor Tensor::WithLoD(LoD lod) const {
  Tensor tensor = *this;
  tensor.lod_ = nullptr;
  if (lod.empty()) return tensor;
  OAR_ENFORCE(dims_.rank() > 0, "a tensor of rank 0 has no rows, so it cannot have a LoD");
  lod.Validate(dims_[0]);
  tensor.lod_ = std::make_shared<const LoD>(std::move(lod));
  return tensor;
}

Tensor Tensor::Reshaped(const Dims& dims) const {
  OAR_ENFORCE(CheckedCount(dtype_, dims) == numel_, "the shape ", dims_, " cannot become ", dims);
  Tensor tensor = WithLoD({});
  tensor.dims_ = dims;
  return tensor;
}

Tensor Tensor::Clone(std::shared_ptr<Allocator> allocator) const {
  if (dtype_ == DataType::kUndefined) return {};
  Tensor copy = *this;
  copy.borrowed_ = false;
  copy.data_ = NewElements(bytes(), std::move(allocator));
  if (numel_ > 0) std::memcpy(copy.mutable_raw(), raw(), bytes());
  NormalizeBools(dtype_, copy.mutable_raw(), bytes());
  if (lod_) copy.lod_ = std::make_shared<const LoD>(*lod_);
  return copy;
}

const LoD& Tensor::lod() const {
  static const LoD kNone;
  return lod_ ? *lod_ : kNone;
}

void* Tensor::Elements(DataType as, bool to_write) const {
  OAR_ENFORCE(as == dtype_, "the tensor holds ", dtype_, ", not ", as);
  OAR_ENFORCE(!to_write || !borrowed_, "a borrowed tensor cannot be written; Clone() it first");
  return const_cast<void*>(data_.get());
}

}  // namespace oar
