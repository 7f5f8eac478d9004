// Tensors to and from Python's arrays.
#include <nanobind/ndarray.h>

#include "bindings/python/native/native.h"
#include "oar/tensor_files.h"

namespace oar::python {
namespace {

using Array = nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>;
using Levels = std::vector<std::vector<int64_t>>;

nb::dlpack::dtype ToDlpack(DataType dtype) {
  using Code = nb::dlpack::dtype_code;
  return VisitDataType(dtype, []<class T>(T /*type*/) {
    const Code code = std::is_same_v<T, bool>       ? Code::Bool
                      : std::is_same_v<T, BFloat16> ? Code::Bfloat
                      : kIsComplex<T>               ? Code::Complex
                      : !std::is_integral_v<T>      ? Code::Float
                      : std::is_signed_v<T>         ? Code::Int
                                                    : Code::UInt;
    return nb::dlpack::dtype{static_cast<uint8_t>(code), sizeof(T) * 8, 1};
  });
}

template <class... Ts>
DataType FromDlpack(nb::dlpack::dtype dtype, Types<Ts...> /*candidates*/) {
  for (const DataType candidate : {kDataTypeOf<Ts>...}) {
    if (ToDlpack(candidate) == dtype) return candidate;
  }
  return DataType::kUndefined;
}

// Nothing, unless `value` is an array whose elements can be read where they lie.
std::optional<Tensor> InPlace(nb::handle value) {
  auto array = std::make_shared<Array>();
  if (!nb::try_cast(value, *array, /*convert=*/false) || !array->is_valid()) return {};
  const DataType dtype = FromDlpack(array->dtype(), kAllTypes);
  if (dtype == DataType::kUndefined) return {};
  const void* elements = array->size() > 0 ? array->data() : nullptr;
  const size_t alignment = VisitDataType(dtype, []<class T>(T /*type*/) { return alignof(T); });
  if (reinterpret_cast<uintptr_t>(elements) % alignment != 0) return {};
  const Dims dims(std::span(array->shape_ptr(), array->ndim()));
  return Tensor::Borrow(elements, dtype, dims, std::move(array));
}

// Imported on first use, as the package imports this module, and never released.
nb::handle LoDArray() {
  static nb::handle type;  // Guarded by the GIL, which an initialiser's lock could deadlock with.
  if (!type.is_valid()) type = Import("oar._arrays", "LoDArray").release();
  return type;
}

PyTypeObject* LoDArrayType() { return reinterpret_cast<PyTypeObject*>(LoDArray().ptr()); }

// nanobind is shown only NumPy's arrays and DLPack's capsules. Other buffers go through NumPy,
// which knows the whole protocol: those of ctypes, for one, have no strides.
nb::object ForNanobind(nb::handle value) {
  auto* ndarray = static_cast<PyTypeObject*>(PyType_GetSlot(LoDArrayType(), Py_tp_base));
  const bool is_numpy = PyObject_TypeCheck(value.ptr(), ndarray);
  if (is_numpy || PyCapsule_CheckExact(value.ptr())) return nb::borrow(value);
  return Call(Import("oar._arrays", "as_capsule"), value);
}

}  // namespace

Tensor ToTensor(nb::handle value, const VariableInfo& declared) {
  nb::object array = nb::borrow(value);
  std::optional<Tensor> tensor = InPlace(ForNanobind(value));
  if (!tensor) {
    array = Call(Import("oar._arrays", "as_array"), value, declared.name, ToName(declared.dtype),
                 ToTuple(declared.dims), declared.lod_level);
    tensor = InPlace(array);
  }
  try {
    OAR_ENFORCE(tensor, "a tensor cannot hold its ",
                nb::str(Call(Import("builtins", "repr"), array.attr("dtype"))).c_str());
    if (PyObject_TypeCheck(array.ptr(), LoDArrayType())) {
      tensor = tensor->WithLoD(LoD(nb::cast<Levels>(array.attr("lod"))));
    }
    return ConvertTensor(*tensor, declared);
  } catch (const Error& error) {
    Fail(error.code(), "feed '", declared.name, "': ", error.what());
  }
}

nb::object ToArray(const Tensor& tensor) {
  // NumPy has no bfloat16, and Paddle gives its bits too.
  const DataType dtype = tensor.dtype() == DataType::kBFloat16 ? DataType::kUInt16 : tensor.dtype();
  std::array<size_t, Dims::kMaxRank> shape{};
  std::copy(tensor.dims().begin(), tensor.dims().end(), shape.begin());
  // A tensor's memory has huge pages, which makes a large copy several times as fast. NumPy needs
  // an address even for no elements.
  auto* copy = new Tensor(tensor.numel() > 0 ? tensor.Clone() : Tensor(tensor.dtype(), {1}));
  const nb::capsule owner(copy, [](void* owned) noexcept { delete static_cast<Tensor*>(owned); });
  void* elements = copy->mutable_raw();
  nb::object array = nb::cast(nb::ndarray<nb::numpy>(elements, tensor.dims().rank(), shape.data(),
                                                     owner, nullptr, ToDlpack(dtype)));
  if (tensor.lod().empty()) return array;
  Levels levels;
  for (int i = 0; i < tensor.lod().levels(); ++i) {
    levels.emplace_back(tensor.lod()[i].begin(), tensor.lod()[i].end());
  }
  return Call(LoDArray(), array, levels);
}

nb::tuple ToTuple(const Dims& dims) {
  return nb::tuple(nb::cast(std::vector<int64_t>(dims.begin(), dims.end())));
}

nb::object ToName(DataType dtype) {
  return dtype == DataType::kUndefined ? nb::none() : nb::cast(ToString(dtype));
}

}  // namespace oar::python
