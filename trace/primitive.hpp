// The primitives that every op is composed of.
#pragma once

#include <cstdint>
#include <string_view>

#include "trace/scalar_op.hpp"
#include "weft/dtype.hpp"

namespace weft::trace {

// Each comment gives the operands, then the fields of Op that are used. The shape is always the node's own.
// A complex scalar or constant is a real number: its bits are those of the real part.
enum class Primitive : uint8_t {
  input,      // Data that exists. In a Graph, `detail` is its position among the plan's inputs.
  scalar,     // Rank 0; an argument of the plan. `detail` is its bits, or in a Graph its position among the scalars.
  constant,   // Rank 0; part of the plan. `detail` is its bits.
  size,       // Rank 0, int64: the symbolic size in the node's `amount`.
  iota,       // Each element's row-major position, as int32 (wrapping) or int64.
  pointwise,  // (operands that broadcast) `scalar_op`.

  reshape,  // (source) If the dtype changes, between complex numbers and a last dim of their two parts.
  permute,  // (source) `detail` is the packed order.
  expand,   // (source)
  piece,    // (source) One result of split_with_sizes: every `step`th index of `dim`, from `amount` on.
  slice,    // (source, start) The same, but from a `scalar` or `size` node on.
  // (source) `dim` becomes two, windows and their taps: tap j of window i is index i * `step` + j * `detail`.
  // The last tap of the last window is the last index.
  windows,

  cat,        // (pieces...) `dim`.
  regions,    // (value, start, value, start...) Zeros, plus each value at its slice of `dim`, by `step`.
  overwrite,  // (base, value, start) The base, with that slice of `dim`, by `step`, replaced.

  reduce,       // (source) `scalar_op` over the DimSet in `detail`, which the shape may keep as 1 or drop.
  matmul,       // (a, b) Of equal rank, 2 or more. The leading dims broadcast.
  gather,       // (source, index) Along `dim`. The other dims match, and every index is in range.
  scatter_add,  // (values, index) Zeros, plus each value at its index along `dim`: the transpose of gather.
  scatter_max,  // (values, index) The same for int64, but keeping the largest.
  argsort,      // (source) The stable order along `dim`, with NaN the largest. It falls if `detail` is 1.
  cumsum,       // (source) Along `dim`.

  // A bool mask covers the leading dims of one side of these, and the other side has a single dim of rows in their
  // place. `detail` is 1 if it has exactly as many rows as the mask has true elements.
  compact,  // (source, mask) The rows where the mask holds, in order. Zeros follow, or the last are left out.
  spread,   // (rows, mask) Zeros, but for the next row wherever the mask holds: the transpose of compact.

  // The runtime runs these two between plans, so the compiler never meets them.
  external,         // (inputs..., the ordered call before it, if any) A call of outside code, on `detail` inputs.
  external_result,  // (external) Its output number `detail`.

  // A capture puts the fragment's own nodes in the place of these two, so no key has them. See fragment.hpp.
  fragment,         // (parameters...) Once it is unpacked, `detail` is 1, and the operands are its results.
  fragment_result,  // (fragment) Its result number `detail`.
};

struct Op {
  Primitive primitive = Primitive::input;
  ScalarOp scalar_op = ScalarOp::cast;
  ScalarType dtype = kFloat32;
  int8_t dim = 0;
  int32_t step = 1;
  int64_t detail = 0;

  bool operator==(const Op&) const = default;
};
static_assert(sizeof(Op) == 16, "a plan's key holds an Op as two words, with no padding");

enum class Cost : uint8_t {
  free,    // Index arithmetic, or no work at all.
  cheap,   // Work that fuses into its consumers.
  costly,  // Work whose result is stored anyway, and is not worth repeating.
};

struct PrimitiveInfo {
  std::string_view name;
  Cost cost;
};

constexpr PrimitiveInfo info(Primitive primitive) {
  switch (primitive) {
    case Primitive::input: return {.name = "input", .cost = Cost::free};
    case Primitive::scalar: return {.name = "scalar", .cost = Cost::free};
    case Primitive::constant: return {.name = "constant", .cost = Cost::free};
    case Primitive::size: return {.name = "size", .cost = Cost::free};
    case Primitive::iota: return {.name = "iota", .cost = Cost::free};
    case Primitive::pointwise: return {.name = "pointwise", .cost = Cost::cheap};
    case Primitive::reshape: return {.name = "reshape", .cost = Cost::free};
    case Primitive::permute: return {.name = "permute", .cost = Cost::free};
    case Primitive::expand: return {.name = "expand", .cost = Cost::free};
    case Primitive::piece: return {.name = "split_with_sizes", .cost = Cost::free};
    case Primitive::slice: return {.name = "slice", .cost = Cost::free};
    case Primitive::windows: return {.name = "windows", .cost = Cost::free};
    case Primitive::cat: return {.name = "cat", .cost = Cost::cheap};
    case Primitive::regions: return {.name = "regions", .cost = Cost::cheap};
    case Primitive::overwrite: return {.name = "overwrite", .cost = Cost::cheap};
    case Primitive::reduce: return {.name = "reduce", .cost = Cost::costly};
    case Primitive::matmul: return {.name = "matmul", .cost = Cost::costly};
    case Primitive::gather: return {.name = "gather", .cost = Cost::cheap};
    case Primitive::scatter_add: return {.name = "scatter_add", .cost = Cost::costly};
    case Primitive::scatter_max: return {.name = "scatter_max", .cost = Cost::costly};
    case Primitive::argsort: return {.name = "argsort", .cost = Cost::costly};
    case Primitive::cumsum: return {.name = "cumsum", .cost = Cost::costly};
    case Primitive::compact: return {.name = "compact", .cost = Cost::cheap};
    case Primitive::spread: return {.name = "spread", .cost = Cost::cheap};
    case Primitive::external: return {.name = "external", .cost = Cost::costly};
    case Primitive::external_result: return {.name = "external_result", .cost = Cost::costly};
    case Primitive::fragment: return {.name = "fragment", .cost = Cost::costly};
    case Primitive::fragment_result: return {.name = "fragment_result", .cost = Cost::costly};
  }
  return {};
}

}  // namespace weft::trace
