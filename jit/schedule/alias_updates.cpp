#include <algorithm>
#include <numeric>
#include <unordered_set>

#include "jit/schedule/passes.hpp"
#include "jit/schedule/update_kernel.hpp"

namespace weft::jit {
namespace {

class UpdateAliaser {
 public:
  explicit UpdateAliaser(Schedule& schedule)
      : schedule_(schedule),
        kernels_(schedule.kernels),
        buffers_(schedule.buffers),
        readers_(buffers_.size()),
        first_version_(buffers_.size()),
        order_(kernels_.size()) {
    std::iota(first_version_.begin(), first_version_.end(), 0);
    std::iota(order_.begin(), order_.end(), 0);
    position_ = order_;
    for (const KernelId id : order_) {
      for (const Operand& operand : kernels_[id].operands) {
        if (operand.role == Role::read && operand.buffer != kNone) readers_[operand.buffer].push_back(id);
      }
    }
  }

  void run() {
    for (KernelId id = 0; id < std::ssize(kernels_); ++id) {
      if (const UpdateKernel* const update = as_update(kernels_[id].library.get())) try_to_alias(id, *update);
    }
    merge_buffers();
    sort_kernels();
  }

 private:
  void try_to_alias(KernelId id, const UpdateKernel& update) {
    Kernel& kernel = kernels_[id];
    const BufferId base = kernel.operands.front().buffer;
    const BufferId result = kernel.operands.back().buffer;
    const bool is_spare = buffers_[base].kind == BufferKind::temporary ||
                          (buffers_[base].kind == BufferKind::input && buffers_[base].is_reusable);
    const bool are_whole = buffers_[base].bytes == update.base_bytes() && buffers_[result].bytes == update.base_bytes();
    if (!is_spare || !are_whole || std::ranges::count(readers_[base], id) > 1) return;

    const bool is_of_input = buffers_[first_version_[base]].kind == BufferKind::input;
    const int64_t most_saved = size_hint(update.base_bytes()) / schedule_.target.fusion.journal_cost;
    if (is_of_input && size_hint(update.part_bytes()) > most_saved && !schedule_.target.options.saves_any_memory)
      return;
    std::vector<KernelId> readers = readers_[base];
    std::erase(readers, id);
    if (!move_before(id, readers)) return;
    kernel.earlier_readers = std::move(readers);
    kernel.overwrites_input = is_of_input;
    first_version_[result] = first_version_[base];
  }

  // Moves `readers`, and what they wait for, ahead of `update`. Returns false if one of them waits for it.
  bool move_before(KernelId update, std::vector<KernelId> readers) {
    std::unordered_set<KernelId> moved;
    int32_t end = position_[update];
    while (!readers.empty()) {
      const KernelId id = readers.back();
      readers.pop_back();
      if (id == update) return false;
      if (position_[id] < position_[update] || !moved.insert(id).second) continue;
      end = std::max(end, position_[id] + 1);
      const Kernel& kernel = kernels_[id];
      readers.insert(readers.end(), kernel.earlier_readers.begin(), kernel.earlier_readers.end());
      for (const Operand& operand : kernel.operands)
        readers.insert(readers.end(), operand.writers.begin(), operand.writers.end());
      for (const BufferId source : kernel.size_sources) append_writers_of(source, readers);
    }
    const int32_t first = position_[update];
    std::stable_partition(order_.begin() + first, order_.begin() + end,
                          [&](KernelId id) { return moved.contains(id); });
    for (int32_t position = first; position < end; ++position) position_[order_[position]] = position;
    return true;
  }

  void append_writers_of(BufferId buffer, std::vector<KernelId>& writers) const {
    const auto writes_it = [&](const Operand& operand) { return operand.writes() && operand.buffer == buffer; };
    for (const KernelId id : order_) {
      if (std::ranges::any_of(kernels_[id].operands, writes_it)) writers.push_back(id);
    }
  }

  // The versions of one value share the buffer of the last, if that is an output, and otherwise that of the first.
  void merge_buffers() {
    std::vector<BufferId> shared = first_version_;
    for (BufferId id = 0; id < std::ssize(buffers_); ++id) {
      const BufferId first = first_version_[id];
      if (first == id) continue;
      buffers_[first].is_reusable = buffers_[id].is_reusable = false;
      if (buffers_[id].kind != BufferKind::output) continue;
      shared[first] = id;
      if (buffers_[first].kind == BufferKind::input) schedule_.reuses.push_back({.output = id, .input = first});
    }
    for (Kernel& kernel : kernels_) {
      for (Operand& operand : kernel.operands) {
        if (operand.buffer != kNone && buffers_[operand.buffer].kind == BufferKind::temporary)
          operand.buffer = shared[first_version_[operand.buffer]];
      }
    }
  }

  void sort_kernels() {
    std::vector<Kernel> sorted;
    sorted.reserve(kernels_.size());
    for (const KernelId id : order_) {
      Kernel& kernel = sorted.emplace_back(std::move(kernels_[id]));
      for (KernelId& reader : kernel.earlier_readers) reader = position_[reader];
      for (Operand& operand : kernel.operands) {
        for (KernelId& writer : operand.writers) writer = position_[writer];
      }
    }
    kernels_ = std::move(sorted);
  }

  Schedule& schedule_;
  std::vector<Kernel>& kernels_;
  std::vector<Buffer>& buffers_;
  std::vector<std::vector<KernelId>> readers_;  // By buffer, as is the next.
  std::vector<BufferId> first_version_;
  std::vector<KernelId> order_;
  std::vector<int32_t> position_;  // By kernel, in `order_`.
};

}  // namespace

void alias_updates(Schedule& schedule) {
  const auto is_update = [](const Kernel& kernel) { return as_update(kernel.library.get()) != nullptr; };
  if (std::ranges::any_of(schedule.kernels, is_update)) UpdateAliaser(schedule).run();
}

}  // namespace weft::jit
