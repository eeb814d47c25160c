#include "ops/append.hpp"

#include <array>

#include "ops/scatter_operator.hpp"
#include "runtime/tensor/arguments.hpp"
#include "weft/execution.hpp"

namespace weft::runtime {
namespace {

// Copying fewer elements takes less time than a launch of its own, and a larger addition costs as much as the copy.
constexpr int64_t kFewestAppendedTo = 1 << 14;
constexpr int64_t kSmallAdditionShare = 8;
// The spare part is this share of the length, so each element is copied about that many times in all.
constexpr int64_t kSpareShare = 4;

bool is_small_addition(const Tensor& first, const Variable& joined, int dim) {
  const Size& length = shape_of(first)[dim];
  if (joined.grad_node || !first.is_cpu() || first.impl()->path() || first.dtype() != joined.dtype() ||
      first.is_complex())
    return false;
  if (!trace::is_constant(joined.shape()) || !trace::is_constant(shape_of(first)) ||
      trace::numel(shape_of(first)).constant() < kFewestAppendedTo)
    return false;
  const int64_t added = (joined.shape()[dim] - length).constant();
  return added > 0 && added <= length.constant() / kSmallAdditionShare && current_mode() == Mode::fused;
}

// The longer array for `joined`, or nothing unless the first piece is the computed result of an earlier such cat.
Variable with_spare_capacity(const Tensor& first, std::span<const Variable> pieces, const Variable& joined, int dim) {
  Storage& storage = *first.impl()->storage();
  std::unique_lock lock(storage.lock);
  if (storage.joined_dim != dim || !storage.value || &storage.value.node() != &pieces.front().value.node() ||
      !is_persistent(storage))
    return {};
  const Variable array(storage.spare_capacity);
  lock.unlock();

  const int64_t length = joined.shape()[dim].constant();
  if (!array || array.shape()[dim].constant() < length)
    return ad::cat(
        std::array{joined, ad::zeros(joined.dtype(), trace::with_extent(joined.shape(), dim, length / kSpareShare))},
        dim);
  const Variable added = pieces.size() == 2 ? pieces[1] : ad::cat(pieces.subspan(1), dim);
  const Variable positions =
      Variable(trace::iota(kInt64, added.shape()[dim])) + size_argument(shape_of(first)[dim], kInt64);
  return ops::scattered(ops::Combiner::replace, array, dim, along_dim(positions, dim, array.rank()), added);
}

}  // namespace

Tensor joined_or_appended(const Tensor& first, std::span<const Variable> pieces, int dim) {
  Variable joined = ad::cat(pieces, dim);
  if (first.dim() != joined.rank() || !is_small_addition(first, joined, dim)) return wrap(std::move(joined));
  const Variable array = with_spare_capacity(first, pieces, joined, dim);
  Tensor result =
      wrap(array ? piece(array, {.dim = dim, .start = 0, .length = joined.shape()[dim]}) : std::move(joined));
  Storage& storage = *result.impl()->storage();
  const std::scoped_lock lock(storage.lock);
  storage.joined_dim = static_cast<int8_t>(dim);
  storage.spare_capacity = array.value;
  return result;
}

}  // namespace weft::runtime
