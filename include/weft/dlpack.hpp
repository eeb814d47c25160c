// Exchanging tensors with other libraries through DLPack, with no copy. This header alone needs <dlpack/dlpack.h>.
#pragma once

#include <dlpack/dlpack.h>

#include <vector>

#include "weft/cuda.hpp"
#include "weft/ops/creation.hpp"

namespace weft {
namespace detail {

inline DLDataType dlpack_dtype(ScalarType dtype) {
  // DLPack 0.8 has the name kDLBool for it.
  constexpr uint8_t kBoolCode = 6;
  uint8_t code = isSignedType(dtype) ? kDLInt : kDLUInt;
  if (isFloatingType(dtype)) code = dtype == kBFloat16 ? kDLBfloat : kDLFloat;
  if (isComplexType(dtype)) code = kDLComplex;
  return {.code = dtype == kBool ? kBoolCode : code, .bits = static_cast<uint8_t>(8 * elementSize(dtype)), .lanes = 1};
}

}  // namespace detail

/// The memory stays aliased, on the terms of `data_ptr()`, until the result's deleter is called.
inline DLManagedTensor* toDLPack(const Tensor& source) {
  struct Export {
    Tensor tensor;
    std::vector<int64_t> sizes;
    std::vector<int64_t> strides;
    DLManagedTensor managed{};
  };
  void* const data = source.data_ptr();
  if (source.is_cuda()) cuda::synchronize(source.get_device());
  auto* const owner =
      new Export{.tensor = source.detach(), .sizes = source.sizes().vec(), .strides = source.strides().vec()};
  owner->managed.dl_tensor = {
      .data = data,
      .device = {source.is_cuda() ? kDLCUDA : kDLCPU, source.is_cuda() ? source.get_device() : 0},
      .ndim = static_cast<int>(source.dim()),
      .dtype = detail::dlpack_dtype(source.dtype()),
      .shape = owner->sizes.data(),
      .strides = owner->strides.data(),
      .byte_offset = 0};
  owner->managed.manager_ctx = owner;
  owner->managed.deleter = [](DLManagedTensor* self) { delete static_cast<Export*>(self->manager_ctx); };
  return &owner->managed;
}

/// Aliases the memory, on the terms of `from_blob`, and calls the deleter when the last alias goes. If it throws,
/// `source` is still the caller's.
inline Tensor fromDLPack(DLManagedTensor* source) {  // NOLINT(readability-identifier-naming): libtorch's name.
  const DLTensor& given = source->dl_tensor;
  const auto* const traits = std::ranges::find_if(detail::kDtypeTraits, [&](const detail::DtypeTraits& each) {
    const DLDataType own = detail::dlpack_dtype(each.dtype);
    return own.code == given.dtype.code && own.bits == given.dtype.bits && own.lanes == given.dtype.lanes;
  });
  WEFT_CHECK(traits != detail::kDtypeTraits.end(), "fromDLPack: weft has no dtype with code ", int{given.dtype.code},
             ", ", int{given.dtype.bits}, " bits and ", given.dtype.lanes, " lanes");
  const DLDeviceType kind = given.device.device_type;
  WEFT_CHECK(kind == kDLCPU || kind == kDLCUDAHost || kind == kDLCUDA, "fromDLPack: weft has no device of type ",
             static_cast<int>(kind));
  const TensorOptions options =
      TensorOptions(traits->dtype)
          .device(kind == kDLCUDA ? Device(kCUDA, static_cast<DeviceIndex>(given.device.device_id)) : kCPU);
  void* const data = static_cast<std::byte*>(given.data) + given.byte_offset;
  const IntArrayRef sizes(given.shape, given.ndim);
  const Deleter deleter = [source](void* /*data*/) {
    if (source->deleter != nullptr) source->deleter(source);
  };
  if (given.strides == nullptr) return from_blob(data, sizes, deleter, options);
  return from_blob(data, sizes, IntArrayRef(given.strides, given.ndim), deleter, options);
}

}  // namespace weft
