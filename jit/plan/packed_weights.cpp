#include "jit/plan/packed_weights.hpp"

#include <algorithm>
#include <functional>
#include <mutex>
#include <unordered_set>

#include "jit/backend.hpp"
#include "jit/schedule/size_math.hpp"
#include "kernels/memory.hpp"
#include "kernels/threads.hpp"
#include "kernels/tuning.hpp"
#include "trace/immortal.hpp"

namespace weft::jit {
namespace {

// A packed form is as large as its weight, so this is the most that keeping them adds to a process.
constexpr int64_t kMostKeptBytes = int64_t{256} << 20;
// A forward and a backward plan may both read a value that is then dropped.
constexpr int kReadsBeforeKeeping = 3;
// A slice that keeps moving would otherwise add a form on every run.
constexpr size_t kMostFormsOfValue = 16;

struct KeptForms {
  std::mutex mutex;
  std::unordered_set<PackedForms*> holders;  // Those that have had a form packed.
  int64_t bytes = 0;
  int64_t reads = 0;
};

KeptForms& kept_forms() { return trace::immortal<KeptForms>(); }

std::shared_ptr<std::byte> packed_copy(const Packing& packing, std::byte* elements, int threads) {
  const kernels::Multiplier& multiplier = *packing.multiplier;
  const int64_t bytes = multiplier.packed_bytes(packing.k, packing.n);
  std::shared_ptr<std::byte> packed = kernels::allocate(bytes);
  const int64_t most_tasks = std::clamp<int64_t>(bytes / kernels::tuning::kLeastCopiedBytesPerThread, 1, threads);
  const int64_t columns = kernels::round_up(kernels::ceil_div(packing.n, most_tasks), multiplier.tile_columns());
  const auto pack_columns = [&](int64_t task, int /*worker*/) {
    const int64_t first = task * columns;
    const kernels::Matrix source{
        .data = elements + ((packing.offset + (first * packing.column_stride)) * packing.element_bytes),
        .row_stride = packing.row_stride,
        .column_stride = packing.column_stride};
    multiplier.pack(source, packing.k, std::min(columns, packing.n - first),
                    packed.get() + multiplier.packed_bytes(packing.k, first));
  };
  const int64_t tasks = kernels::ceil_div(packing.n, columns);
  kernels::parallel_for(tasks, static_cast<int>(tasks), std::cref(pack_columns));
  return packed;
}

// As a weight's gradient does. Its b is then a batch, and those of a data set would all be kept in turn.
bool sums_over_batch(const Kernel& matmul) {
  const Shape& a = matmul.operands[0].access.strides;
  return a[0] != 0 && planning_size(a[0]) < planning_size(a[2]);
}

// `k_dim` and `n_dim` are dims of the kernel.
std::optional<Weight> input_as_weight(const Schedule& schedule, const Kernel& kernel, const Operand& operand, int k_dim,
                                      int n_dim) {
  const Buffer& buffer = schedule.buffers[operand.buffer];
  const Access& access = operand.access;
  const auto is_plain = [](const Shift& shift) { return shift.stride.is_constant(); };
  if (buffer.kind != BufferKind::input || buffer.is_reusable || !operand.writers.empty() ||
      !kernel.extents[k_dim].is_constant() || !kernel.extents[n_dim].is_constant() || !access.offset.is_constant() ||
      !trace::is_constant(access.strides) || !std::ranges::all_of(access.shifts, is_plain))
    return std::nullopt;
  const Packing packing{.multiplier = &multiplier_for(operand.dtype, schedule.target.options.isa),
                        .element_bytes = elementSize(operand.dtype),
                        .offset = access.offset.constant(),
                        .k = kernel.extents[k_dim].constant(),
                        .n = kernel.extents[n_dim].constant(),
                        .row_stride = access.strides[k_dim].constant(),
                        .column_stride = access.strides[n_dim].constant()};
  if (packing.n <= kernels::tuning::kMostDotRows ||
      packing.k * packing.n * packing.element_bytes < schedule.target.matmul.fewest_kept_weight_bytes)
    return std::nullopt;
  return Weight{.input = buffer.index, .packing = packing, .shifts = {access.shifts.begin(), access.shifts.end()}};
}

}  // namespace

Packing Weight::packing_at(std::span<const uint64_t> scalars) const {
  Packing shifted = packing;
  for (const Shift& shift : shifts)
    shifted.offset += static_cast<int64_t>(scalars[shift.scalar]) * shift.stride.constant();
  return shifted;
}

std::optional<Weight> weight_of(const Schedule& schedule, const Kernel& kernel) {
  if (!schedule.target.uses(Pass::products)) return std::nullopt;
  const Operand& b = kernel.operands[1];
  if (kernel.b_is_packed) return weight_of(schedule, schedule.kernels[b.writers.front()]);
  if (kernel.kind == KernelKind::pack) {
    const auto reads_it = [&](const Kernel& each) { return each.b_is_packed && each.operands[1].buffer == b.buffer; };
    const Kernel* const matmul = std::find_if(&kernel, &schedule.kernels.back(), reads_it);
    return sums_over_batch(*matmul) ? std::nullopt : input_as_weight(schedule, kernel, kernel.operands[0], 1, 2);
  }
  // A narrow a is staged in other blocks for a packed b, which would change the order of the sums.
  const ScalarType dtype = kernel.operands[2].dtype;
  if (rank(kernel.extents) != 3 || kernel.indirect || sums_over_batch(kernel) || kernel.operands[0].dtype != dtype ||
      b.dtype != dtype)
    return std::nullopt;
  const int64_t rows = size_hint(kernel.extents[0]);
  if (rows <= kernels::tuning::kMostDotRows ||
      rows > schedule.target.matmul.most_rows_for_kept_weight * schedule.target.options.threads)
    return std::nullopt;
  return input_as_weight(schedule, kernel, b, 2, 1);
}

PackedForms::~PackedForms() {
  KeptForms& kept = kept_forms();
  const std::scoped_lock lock(kept.mutex);
  release_unread_since(INT64_MAX);
  kept.holders.erase(this);
}

std::shared_ptr<std::byte> PackedForms::read(const Packing& packing, std::byte* elements, int threads) {
  KeptForms& kept = kept_forms();
  std::unique_lock lock(kept.mutex);
  {
    Form& form = form_for(packing);
    form.last_read = ++kept.reads;
    if (form.packed) return form.packed;
    if (form.reads++ == 0) form.first_read = form.last_read;
    if (form.reads < kReadsBeforeKeeping) return nullptr;
    form.reads = 0;
    if (!make_room_for(form)) return nullptr;
  }
  lock.unlock();
  std::shared_ptr<std::byte> packed = packed_copy(packing, elements, threads);
  lock.lock();
  // Meanwhile another thread may have packed it too, or taken the room.
  if (Form& form = form_for(packing); !form.packed && kept.bytes + form.bytes() <= kMostKeptBytes) {
    kept.holders.insert(this);
    kept.bytes += form.bytes();
    form.packed = packed;
  }
  return packed;
}

bool PackedForms::release_all() {
  KeptForms& kept = kept_forms();
  const std::scoped_lock lock(kept.mutex);
  const bool had_any = kept.bytes > 0;
  for (PackedForms* const holder : kept.holders) holder->release_unread_since(INT64_MAX);
  kept.holders.clear();
  return had_any;
}

PackedForms::Form& PackedForms::form_for(const Packing& packing) {
  if (const auto known = std::ranges::find(forms_, packing, &Form::packing); known != forms_.end()) return *known;
  if (forms_.size() < kMostFormsOfValue) return forms_.emplace_back(Form{.packing = packing});
  Form& oldest = *std::ranges::min_element(forms_, {}, &Form::last_read);
  release_unread_since(oldest.last_read + 1);
  return oldest = {.packing = packing};
}

void PackedForms::release_unread_since(int64_t read) {
  for (Form& form : forms_) {
    if (!form.packed || form.last_read >= read) continue;
    kept_forms().bytes -= form.bytes();
    form.packed = nullptr;
  }
}

// A model reads its weights in a cycle, so if they do not all fit, evicting the least recently used would never hit.
// Only forms that have been idle through all the reads of this one make way for it.
bool PackedForms::make_room_for(const Form& form) {
  const KeptForms& kept = kept_forms();
  if (form.bytes() > kMostKeptBytes) return false;
  for (PackedForms* const holder : kept.holders) {
    if (kept.bytes + form.bytes() <= kMostKeptBytes) break;
    holder->release_unread_since(form.first_read);
  }
  return kept.bytes + form.bytes() <= kMostKeptBytes;
}

}  // namespace weft::jit
