// The words that a run's device kernels read their jobs from. Most are fixed once the sizes are. The host adds
// addresses and scalars to some on each run, and the device works out those that depend on sizes which only it knows.
#pragma once

#include <functional>
#include <optional>
#include <unordered_map>
#include <vector>

#include "jit/cuda/known_sizes.hpp"
#include "jit/cuda/plan.hpp"

namespace weft::jit::cuda {

struct Table {
  struct BaseUse {
    int32_t word = 0;
    int32_t base = 0;
  };

  struct ScalarUse {
    int32_t word = 0;
    int32_t scalar = 0;
    int64_t factor = 1;
  };

  // The words of one run.
  void bind(std::span<const uint64_t> bases, std::span<const uint64_t> scalars, std::vector<int64_t>& bound) const;

  std::vector<int64_t> words;
  std::vector<BaseUse> base_uses;
  std::vector<ScalarUse> scalar_uses;
  bool has_formulas = false;
};

struct GridLaunch {
  DeviceKernelId device_kernel = 0;
  int64_t blocks = 0;
  int32_t first_word = 0;
  int32_t word_count = 0;
};

// The counters that blocks use to learn which of them is last. Each launch leaves them at 0.
constexpr int64_t kCounterCount = 1 << 16;

class TableWriter {
 public:
  // A temporary that is in `arena_offsets`, by its base, lies there in the arena. Scratch starts at `arena_bytes`.
  TableWriter(const Plan& plan, const KnownSizes& sizes, std::unordered_map<int32_t, int64_t> arena_offsets,
              int64_t arena_bytes);

  const KnownSizes& sizes() const { return sizes_; }
  const Address& address_of(const Operand& operand) const { return plan_.addresses[operand.buffer]; }
  int32_t next_word() const { return static_cast<int32_t>(table_.words.size()); }
  void set(int32_t word, int64_t value) { table_.words[word] = value; }

  void add(const Size& size);
  // Where the operand starts, or its position or value if it is no array.
  void add_start(const Operand& operand);
  void add_address(int32_t base, int64_t offset);
  // The words of a Grid over the first `rank` dims.
  void add_grid(const Kernel& kernel, int rank);

  // Both last until the next batch begins. They give an offset from kArenaBase or kCounterBase, or -1 if the counters
  // have run out.
  int64_t take_scratch(int64_t bytes);
  int64_t take_counters(int64_t count);
  void begin_batch();

  // `write_job` adds a job's words and returns its blocks. Nothing is left if none has any.
  std::optional<GridLaunch> add_launch(DeviceKernelId device_kernel, size_t jobs,
                                       const std::function<int64_t(size_t)>& write_job);

  // The launch that works out the words, added since the last call, which the host could not.
  std::optional<GridLaunch> add_formulas();

  int64_t arena_bytes() const { return arena_top_; }
  Table take() { return std::move(table_); }

 private:
  class FormulaWriter;

  // It is added to a word, after being multiplied by a scalar if there is one.
  struct Unknown {
    int32_t word = 0;
    Size size;
    int32_t scalar = kNone;
  };

  void add_to_last_word(const Size& size, int32_t scalar);

  const Plan& plan_;
  const KnownSizes& sizes_;
  std::unordered_map<int32_t, int64_t> arena_offsets_;
  int64_t scratch_start_;
  int64_t scratch_end_;
  int64_t arena_top_;
  int64_t counters_taken_ = 0;
  Table table_;
  std::vector<Unknown> unknowns_;
};

}  // namespace weft::jit::cuda
