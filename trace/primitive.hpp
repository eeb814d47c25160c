// The kinds of node in a graph. All but the last few are the primitives that ops decompose into.
#pragma once

#include <array>
#include <cassert>
#include <cstdint>
#include <string_view>

#include "trace/scalar_op.hpp"
#include "trace/shape.hpp"
#include "weft/dtype.hpp"

namespace weft::trace {

// Each comment gives the operands, then the fields of Op that are used. The shape is always the node's own.
// A complex scalar or constant is a real number: its bits are those of the real part.
enum class Primitive : uint8_t {
  input,      // Data that exists. In a Graph, `position` is its index among the plan's inputs.
  scalar,     // Rank 0; an argument of the plan. It has `bits` when recorded, and in a Graph a `position`.
  constant,   // Rank 0; part of the plan. `bits`.
  size,       // Rank 0, int64: the symbolic size in the node's `amount`.
  iota,       // Each element's row-major position, as int32 (wrapping) or int64.
  pointwise,  // (operands that broadcast) `scalar_op`.

  reshape,  // (source) If the dtype changes, between complex numbers and a last dim of their two parts.
  permute,  // (source) `order`.
  expand,   // (source)
  piece,    // (source) One result of split_with_sizes: every `step`th index of `dim`, from `amount` on.
  slice,    // (source, start) The same, but from a `scalar` or `size` node on.
  // (source) The im2col view along `dim`, which becomes two dims: element j of window i is index
  // i * `step` + j * `dilation`. The last window ends at the last index.
  unfold,
  // (source, dependencies...) The source, but only once the dependencies have been computed. No pass looks through it,
  // so work on it is never merged with the same work on the source. It is XLA's optimization barrier.
  barrier,

  cat,        // (pieces...) `dim`.
  regions,    // (value, start, value, start...) Zeros, plus each value at its slice of `dim`, by `step`.
  overwrite,  // (base, value, start) The base, with that slice of `dim`, by `step`, replaced.

  reduce,  // (source) `scalar_op` over `dims`, which the shape may keep as 1 or drop.
  matmul,  // (a, b) Of equal rank, 2 or more. The leading dims broadcast. See also narrow_matmuls() in jit/simplify.
  // (a, matrix b) A matmul that reads `a` through tables of offsets, so a may be any view. The dims of a before `dim`
  // number its rows, and the rest its columns. If `is_transposed`, it is the other way round.
  indirect_matmul,
  gather,          // (source, index) Along `dim`. The other dims match, and every index is in range.
  scatter_add,     // (values, index) Zeros, plus each value at its index along `dim`: the transpose of gather.
  scatter_reduce,  // (values, index) The same by another `scalar_op`, from its identity: mul, min or max.
  argsort,         // (source) The stable order along `dim`, with NaN the largest. `is_descending`.
  cumsum,          // (source) Along `dim`.
  scan,            // (source) The same by another `scalar_op`: mul, min or max.

  // A bool mask covers the leading dims of one side of these, and the other side has a single dim of rows in their
  // place. `is_exact` if that has exactly as many rows as the mask has true elements.
  compact,  // (source, mask) The rows where the mask holds, in order. Zeros follow, or the last are left out.
  spread,   // (rows, mask) Zeros, but for the next row wherever the mask holds: the transpose of compact.

  // These have a callee: see callee.hpp.
  library,   // (arrays...) A library kernel that the target chose for a call.
  call,      // (operands...) An op that is still whole. If it `is_tuple`, `result` nodes take its results.
  subgraph,  // (parameters...) A cached backward pass. It is a tuple. Decoding a key inlines it.
  external,  // (inputs..., the ordered call before it, if any) The user's code, run between plans. It is a tuple.

  result,  // (tuple) The result at `position`.
};

enum class Cost : uint8_t {
  free,    // Index arithmetic, or no work at all.
  cheap,   // Work that fuses into its consumers.
  costly,  // Work whose result is stored anyway, and is not worth repeating.
};

// The member of an Op's payload that a primitive uses.
enum class PayloadKind : uint8_t { none, position, bits, bits_or_position, order, dims, dilation, flag, count };

struct PrimitiveInfo {
  std::string_view name;
  Cost cost;
  PayloadKind payload = PayloadKind::none;
};

// In the order of the enumerators.
inline constexpr auto kPrimitives = std::to_array<PrimitiveInfo>({
    {"input", Cost::free, PayloadKind::position},
    {"scalar", Cost::free, PayloadKind::bits_or_position},
    {"constant", Cost::free, PayloadKind::bits},
    {"size", Cost::free},
    {"iota", Cost::free},
    {"pointwise", Cost::cheap},
    {"reshape", Cost::free},
    {"permute", Cost::free, PayloadKind::order},
    {"expand", Cost::free},
    {"split_with_sizes", Cost::free, PayloadKind::position},  // In a key: the scalar that holds its start.
    {"slice", Cost::free},
    {"unfold", Cost::free, PayloadKind::dilation},
    {"barrier", Cost::free},
    {"cat", Cost::cheap},
    {"regions", Cost::cheap},
    {"overwrite", Cost::cheap},
    {"reduce", Cost::costly, PayloadKind::dims},
    {"matmul", Cost::costly},
    {"indirect_matmul", Cost::costly, PayloadKind::flag},
    {"gather", Cost::cheap},
    {"scatter_add", Cost::costly},
    {"scatter_reduce", Cost::costly},
    {"argsort", Cost::costly, PayloadKind::flag},
    {"cumsum", Cost::costly},
    {"scan", Cost::costly},
    {"compact", Cost::cheap, PayloadKind::flag},
    {"spread", Cost::cheap, PayloadKind::flag},
    {"library", Cost::costly},
    {"call", Cost::costly, PayloadKind::flag},
    {"subgraph", Cost::costly},
    {"external", Cost::costly, PayloadKind::count},  // Of its inputs.
    {"result", Cost::costly, PayloadKind::position},
});
static_assert(kPrimitives.size() == static_cast<size_t>(Primitive::result) + 1);

constexpr const PrimitiveInfo& info(Primitive primitive) { return kPrimitives[static_cast<size_t>(primitive)]; }

// Whether `value` is in a named set: `is_any_of(primitive, Primitive::compact, Primitive::spread)`.
template <class Enum, class... Others>
constexpr bool is_any_of(Enum value, Others... others) {
  return ((value == others) || ...);
}

// Whether it only rearranges the elements of its first operand.
constexpr bool is_view(Primitive primitive) {
  using enum Primitive;
  return is_any_of(primitive, reshape, permute, expand, piece, slice, unfold, barrier);
}

constexpr bool is_scatter(Primitive primitive) {
  return is_any_of(primitive, Primitive::scatter_add, Primitive::scatter_reduce);
}

// One word, whose meaning the primitive decides. So an Op is a tagged union, and its accessors check the tag.
class Payload {
 public:
  Payload() = default;
  static constexpr Payload position(int64_t position) { return Payload(position); }
  static constexpr Payload bits(uint64_t bits) { return Payload(static_cast<int64_t>(bits)); }
  static Payload order(IntArrayRef order) { return Payload(pack_order(order)); }
  static constexpr Payload dims(DimSet dims) { return Payload(dims); }
  static constexpr Payload dilation(int64_t dilation) { return Payload(dilation); }
  static constexpr Payload flag(bool flag) { return Payload(flag ? 1 : 0); }
  static constexpr Payload count(int64_t count) { return Payload(count); }

  bool operator==(const Payload&) const = default;
  friend size_t hash_value(Payload payload) { return static_cast<size_t>(payload.word_); }

 private:
  friend struct Op;
  explicit constexpr Payload(int64_t word) : word_(word) {}

  int64_t word_ = 0;
};

struct Op {
  Primitive primitive = Primitive::input;
  ScalarOp scalar_op = ScalarOp::cast;
  ScalarType dtype = kFloat32;
  int8_t dim = 0;
  int32_t step = 1;
  Payload payload{};

  int64_t position() const { return word(PayloadKind::position, PayloadKind::bits_or_position); }
  uint64_t bits() const { return static_cast<uint64_t>(word(PayloadKind::bits, PayloadKind::bits_or_position)); }
  Ints order(int rank) const { return unpack_order(word(PayloadKind::order), rank); }
  DimSet dims() const { return static_cast<DimSet>(word(PayloadKind::dims)); }
  int64_t dilation() const { return word(PayloadKind::dilation); }
  int64_t count() const { return word(PayloadKind::count); }
  bool is_descending() const { return word(PayloadKind::flag) != 0; }
  bool is_exact() const { return word(PayloadKind::flag) != 0; }
  bool is_transposed() const { return word(PayloadKind::flag) != 0; }
  // Whether the node has several results, and no value of its own.
  bool is_tuple() const {
    return primitive == Primitive::call ? word(PayloadKind::flag) != 0
                                        : is_any_of(primitive, Primitive::subgraph, Primitive::external);
  }

  bool operator==(const Op&) const = default;

 private:
  template <class... Kinds>
  int64_t word([[maybe_unused]] Kinds... expected) const {
    assert(is_any_of(info(primitive).payload, expected...));
    return payload.word_;
  }
};
static_assert(sizeof(Op) == 16, "a plan's key holds an Op as two words, with no padding");

}  // namespace weft::trace
