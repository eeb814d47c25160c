// The library kernels: scan, sort and compaction. One grid launch runs the same pass of a whole batch.

#include "jit/cuda/jobs.hpp"
#include "jit/schedule/primitive_kernels.hpp"
#include "jit/tuning/cuda.hpp"
#include "kernels/memory.hpp"

namespace weft::jit::cuda {
namespace {

using kernels::ceil_div;
using trace::Primitive;

// Each pass appends its words to the table, and returns its number of blocks.
using Passes = std::vector<std::function<int64_t()>>;

class LibraryJobWriter {
 public:
  LibraryJobWriter(TableWriter& table, const Kernel& kernel, int64_t most_blocks)
      : table_(table), kernel_(kernel), most_blocks_(most_blocks), last_dim_(trace::rank(kernel.extents) - 1) {}

  // The passes point to this writer, so it must outlive them.
  Passes passes() {
    switch (op_of(kernel_).primitive) {
      case Primitive::scan:
      case Primitive::cumsum: return scan();
      case Primitive::argsort: return sort();
      default: return selection();
    }
  }

 private:
  int64_t most(const Size& size) const { return table_.sizes().most(size); }
  int64_t blocks_for(const Size& elements) const { return std::min(ceil_div(most(elements), kThreads), most_blocks_); }

  void add_scratch(int64_t offset) {
    if (offset < 0) return table_.add(0);
    table_.add_address(kArenaBase, offset);
  }

  void add_lines() {
    table_.add_grid(kernel_, last_dim_, kernel_.operands.size());
    table_.add(kernel_.extents[last_dim_]);
    for (const Operand& operand : kernel_.operands) {
      table_.add_start(operand);
      table_.add(operand.access.strides[last_dim_]);
    }
  }

  Passes scan() {
    const Size line_count = trace::numel(ShapeRef(kernel_.extents).slice(0, last_dim_));
    const int64_t lines = most(line_count);
    const int64_t length = most(kernel_.extents[last_dim_]);
    if (lines == 0 || length == 0) return {};
    const bool lines_lie_side_by_side = kernel_.operands.back().access.strides[last_dim_] != 1 && lines >= kThreads;
    const bool has_thread_for_each = length <= tuning::kShortScannedLine || lines_lie_side_by_side;
    const int64_t spare_blocks = std::min(2 * tuning::kBlocksThatFill, most_blocks_) / lines;
    const int64_t parts =
        has_thread_for_each ? 0 : std::max<int64_t>(1, std::min(spare_blocks, length / tuning::kElementsPerPart));
    const int64_t totals = parts > 1 ? table_.take_scratch(lines * parts * elementSize(kInt64)) : -1;
    const int64_t blocks = parts == 0 ? blocks_for(line_count) : std::min(lines * parts, most_blocks_);
    const auto pass = [=, this](bool only_totals) {
      add_lines();
      table_.add(parts);
      add_scratch(totals);
      table_.add(only_totals ? 1 : 0);
      return blocks;
    };
    return {[=] { return parts > 1 ? pass(true) : 0; }, [pass] { return pass(false); }};
  }

  Passes sort() {
    const Size elements = trace::numel(kernel_.extents);
    const int64_t length = most(kernel_.extents[last_dim_]);
    const int64_t first_run = most(elements) <= tuning::kMostElementsInSmallSort ? tuning::kFirstRunOfSmallSort
                                                                                 : tuning::kFirstRunOfLargeSort;
    std::array<int64_t, 2> entries{-1, -1};
    Passes passes;
    for (int64_t run = first_run; passes.empty() || run / 2 < length; run *= 2) {
      std::swap(entries[0], entries[1]);
      const bool is_last = run >= length;
      if (!is_last && entries[1] < 0) entries[1] = table_.take_scratch(most(elements * kSortEntryBytes));
      passes.emplace_back([=, this] {
        add_lines();
        table_.add(op_of(kernel_).is_descending() ? -1 : 0);
        table_.add(run);
        add_scratch(entries[0]);
        add_scratch(is_last ? -1 : entries[1]);
        return blocks_for(elements);
      });
    }
    return passes;
  }

  Passes selection() {
    const int64_t rows = std::max(most(kernel_.extents[1]), most(kernel_.extents[2]));
    if (rows == 0 || most(kernel_.extents[3]) == 0) return {};
    const int64_t elements = std::max(most(kernel_.extents[1] * kernel_.extents[3]), rows);
    const int64_t parts =
        std::min({ceil_div(elements, tuning::kElementsPerPart), rows, 2 * tuning::kBlocksThatFill, most_blocks_});
    const int64_t counts = parts > 1 ? table_.take_scratch(parts * elementSize(kInt64)) : -1;
    const auto pass = [=, this](bool only_counts) {
      const std::vector<Operand>& arrays = kernel_.operands;
      for (const Size& extent : ShapeRef(kernel_.extents).slice(1)) table_.add(extent);
      for (const size_t array : {size_t{0}, arrays.size() - 2, arrays.size() - 1}) table_.add_start(arrays[array]);
      add_scratch(counts);
      table_.add(only_counts ? 1 : 0);
      return parts;
    };
    return {[=] { return parts > 1 ? pass(true) : 0; }, [pass] { return pass(false); }};
  }

  TableWriter& table_;
  const Kernel& kernel_;
  int64_t most_blocks_;
  int last_dim_;
};

}  // namespace

BatchCalls add_library_jobs(TableWriter& table, const Batch& batch) {
  std::vector<LibraryJobWriter> writers;
  std::vector<Passes> passes;
  writers.reserve(batch.kernels.size());
  size_t most_passes = 0;
  for (const Kernel* const kernel : batch.kernels) {
    passes.push_back(writers.emplace_back(table, *kernel, most_blocks(table, batch, *kernel)).passes());
    most_passes = std::max(most_passes, passes.back().size());
  }
  BatchCalls calls;
  for (size_t pass = 0; pass < most_passes; ++pass) {
    calls.launches.push_back(table.add_launch(batch.device_kernel, passes.size(), [&](size_t job) {
      return pass < passes[job].size() ? passes[job][pass]() : 0;
    }));
  }
  return calls;
}

}  // namespace weft::jit::cuda
