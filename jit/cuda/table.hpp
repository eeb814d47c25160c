// The table of 64-bit words that device kernels read their jobs from. Most words follow from the sizes. On each run the
// host adds in addresses and scalars, and the device fills in the words that depend on sizes which only it knows.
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

  // Sets `bound` to the words, with one run's base addresses and scalars added in.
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

// Atomic counters that tell a reduction's blocks which of them finished last. Each grid launch leaves them at 0.
constexpr int64_t kCounterCount = 1 << 16;

class TableWriter {
 public:
  // `arena_offsets` locates temporaries in the arena, by base. Scratch memory starts at `arena_bytes`.
  TableWriter(const Plan& plan, const KnownSizes& sizes, std::unordered_map<int32_t, int64_t> arena_offsets,
              int64_t arena_bytes);

  const Plan& plan() const { return plan_; }
  const KnownSizes& sizes() const { return sizes_; }
  const Address& address_of(const Operand& operand) const { return plan_.addresses[operand.buffer]; }
  int32_t next_word() const { return static_cast<int32_t>(table_.words.size()); }
  void set(int32_t word, int64_t value) { table_.words[word] = value; }

  void add(const Size& size);
  // Adds an array's address, an index operand's first value, or a scalar's value.
  void add_start(const Operand& operand);
  void add_address(int32_t base, int64_t offset);
  // The words of a Grid over the first `rank` dims, for the first `arrays` operands.
  void add_grid(const Kernel& kernel, int rank, size_t arrays);

  // Both last until the next batch begins. They give an offset from kArenaBase or kCounterBase, or -1 if the counters
  // have run out.
  int64_t take_scratch(int64_t bytes);
  int64_t take_counters(int64_t count);
  void begin_batch();

  // `write_job` appends one job's words, and returns its number of blocks.
  GridLaunch add_launch(DeviceKernelId device_kernel, size_t jobs, const std::function<int64_t(size_t)>& write_job);

  // The grid launch that computes the unknown words added since the last call, if there are any.
  std::optional<GridLaunch> add_formulas();

  int64_t arena_bytes() const { return arena_top_; }
  Table take() { return std::move(table_); }

 private:
  class FormulaWriter;

  // A term that the device must add to a word: `size`, times the scalar if there is one.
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
