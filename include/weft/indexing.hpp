// The subscripts of `Tensor::index` and `index_put_`. Python's `x[1:, None, ..., i]` is
// `x.index({Slice(1), None, Ellipsis, i})`.
#pragma once

#include <concepts>
#include <cstdint>
#include <ostream>
#include <string_view>
#include <utility>

#include "weft/tensor.hpp"

namespace weft::indexing {

inline constexpr std::nullopt_t None = std::nullopt;

struct EllipsisIndexType {};
inline constexpr EllipsisIndexType Ellipsis;

/// `start:stop:step`. Any of them may be `None`, and the step must be positive.
class Slice {
 public:
  Slice(optional<int64_t> start = None, optional<int64_t> stop = None, optional<int64_t> step = None)
      : start_(start.value_or(0)), stop_(stop.value_or(INT64_MAX)), step_(step.value_or(1)) {}

  int64_t start() const { return start_; }
  int64_t stop() const { return stop_; }
  int64_t step() const { return step_; }

 private:
  int64_t start_;
  int64_t stop_;
  int64_t step_;
};

/// One subscript. A tensor holds int64 or int32 indices, or is a mask. With a mask, the size of what `index`
/// returns depends on values.
class TensorIndex {
 public:
  enum class Kind : uint8_t { none, ellipsis, integer, boolean, slice, tensor };

  TensorIndex(std::nullopt_t /*none*/) : kind_(Kind::none) {}
  TensorIndex(EllipsisIndexType /*ellipsis*/) : kind_(Kind::ellipsis) {}
  TensorIndex(const char* ellipsis) : kind_(Kind::ellipsis) {
    WEFT_CHECK(std::string_view(ellipsis) == "...", "index: the only text that is an index is ..., but got ", ellipsis);
  }
  template <std::integral T>
  TensorIndex(T number)
      : kind_(std::same_as<T, bool> ? Kind::boolean : Kind::integer), integer_(static_cast<int64_t>(number)) {}
  TensorIndex(Slice slice) : kind_(Kind::slice), slice_(slice) {}
  TensorIndex(Tensor tensor) : kind_(Kind::tensor), tensor_(std::move(tensor)) {}

  Kind kind() const { return kind_; }
  bool is_none() const { return kind_ == Kind::none; }
  bool is_ellipsis() const { return kind_ == Kind::ellipsis; }
  bool is_integer() const { return kind_ == Kind::integer; }
  bool is_boolean() const { return kind_ == Kind::boolean; }
  bool is_slice() const { return kind_ == Kind::slice; }
  bool is_tensor() const { return kind_ == Kind::tensor; }

  int64_t integer() const { return integer_; }
  bool boolean() const { return integer_ != 0; }
  const Slice& slice() const { return slice_; }
  const Tensor& tensor() const { return tensor_; }

 private:
  Kind kind_;
  int64_t integer_ = 0;
  Slice slice_;
  Tensor tensor_;
};

inline std::ostream& operator<<(std::ostream& out, const Slice& slice) {
  return out << slice.start() << ':' << slice.stop() << ':' << slice.step();
}

inline std::ostream& operator<<(std::ostream& out, const TensorIndex& index) {
  switch (index.kind()) {
    case TensorIndex::Kind::none: return out << "None";
    case TensorIndex::Kind::ellipsis: return out << "...";
    case TensorIndex::Kind::integer: return out << index.integer();
    case TensorIndex::Kind::boolean: return out << (index.boolean() ? "true" : "false");
    case TensorIndex::Kind::slice: return out << index.slice();
    case TensorIndex::Kind::tensor: break;
  }
  return out << index.tensor();
}

}  // namespace weft::indexing
