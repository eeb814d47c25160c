#include "jit/cuda/table.hpp"

#include <algorithm>
#include <boost/container_hash/hash.hpp>

#include "kernels/memory.hpp"

namespace weft::jit::cuda {

using trace::Symbol;
using trace::SymbolKind;

// Addresses and positions may wrap on the way to their values.
void Table::bind(std::span<const uint64_t> bases, std::span<const uint64_t> scalars,
                 std::vector<int64_t>& bound) const {
  bound = words;
  const auto add = [&](int32_t word, uint64_t amount) { bound[word] = static_cast<int64_t>(amount + bound[word]); };
  for (const BaseUse& use : base_uses) add(use.word, bases[use.base]);
  for (const ScalarUse& use : scalar_uses) add(use.word, scalars[use.scalar] * use.factor);
}

// Writes the formulas of device/sizes.cuh. Each symbol gets a word of its own, at the end of the table.
class TableWriter::FormulaWriter {
 public:
  using Words = std::vector<int64_t>;

  explicit FormulaWriter(TableWriter& out) : out_(out) {
    for (const SymbolRead& symbol : out.plan_.buffers.symbol_reads) sources_[symbol.symbol] = &symbol;
  }

  // They are all for one word. Returns the first level that may read it.
  size_t add_sum(std::span<const Unknown> addends) {
    Words formula{static_cast<int64_t>(Formula::add_terms), addends.front().word, 0};
    size_t level = 0;
    const auto add_term = [&](int64_t coefficient, const trace::Factors& factors, int32_t scalar) {
      ++formula[2];
      formula.insert(formula.end(), {coefficient, std::ssize(factors) + (scalar == kNone ? 0 : 1)});
      if (scalar != kNone) formula.push_back(word_of_scalar(scalar));
      for (const trace::Ref<Symbol>& factor : factors) {
        const Slot slot = slot_of(factor);
        formula.push_back(slot.word);
        level = std::max(level, slot.level);
      }
    };
    for (const Unknown& addend : addends) {
      for (const trace::Monomial& term : addend.size.polynomial().terms)
        add_term(term.coefficient, term.factors, addend.scalar);
    }
    return add_formula(level, std::move(formula));
  }

  int64_t write_job() {
    const int32_t start = out_.next_word();
    out_.add_address(kTableBase, 0);
    out_.add(std::ssize(levels_));
    int64_t position = out_.next_word() - start;
    for (const std::vector<Words>& level : levels_) position += 1 + std::ssize(level);
    Words& words = out_.table_.words;
    for (const std::vector<Words>& level : levels_) {
      words.push_back(std::ssize(level));
      for (const Words& formula : level) words.push_back(std::exchange(position, position + std::ssize(formula)));
    }
    for (const std::vector<Words>& level : levels_) {
      for (const Words& formula : level) words.insert(words.end(), formula.begin(), formula.end());
    }
    return 1;
  }

 private:
  struct Slot {
    int32_t word = 0;
    size_t level = 0;  // The first that may read it.
  };

  size_t add_formula(size_t level, Words formula) {
    if (levels_.size() <= level) levels_.resize(level + 1);
    levels_[level].push_back(std::move(formula));
    return level + 1;
  }

  int32_t word_of_scalar(int32_t scalar) {
    out_.add(0);
    out_.add_to_last_word(1, scalar);
    return out_.next_word() - 1;
  }

  Slot slot_of(const Size& size) {
    const int32_t word = out_.next_word();
    out_.table_.words.push_back(size.is_constant() ? size.constant() : 0);
    const Unknown whole{.word = word, .size = size};
    return {.word = word, .level = size.is_constant() ? 0 : add_sum({&whole, 1})};
  }

  // It recurses only as deep as one size's formula.
  Slot slot_of(const trace::Ref<Symbol>& symbol) {
    const Size key = size_of(symbol);
    if (const auto known = slots_.find(key); known != slots_.end()) return known->second;
    if (symbol->kind == SymbolKind::leaf) {
      const SymbolRead& source = *sources_.at(symbol->id);
      const int32_t word = out_.next_word();
      out_.add_address(source.base, source.element * elementSize(kInt64));
      return slots_[key] = {.word = word, .level = add_formula(0, {static_cast<int64_t>(Formula::load), word})};
    }
    const Slot left = slot_of(symbol->left);
    const Slot right = slot_of(symbol->right);
    const int32_t word = slot_of(Size(0)).word;
    const Formula extreme = symbol->kind == SymbolKind::min ? Formula::min : Formula::max;
    const Formula kind = symbol->kind == SymbolKind::floor_div ? Formula::floor_div : extreme;
    const Words formula{static_cast<int64_t>(kind), word, left.word, right.word};
    return slots_[key] = {.word = word, .level = add_formula(std::max(left.level, right.level), formula)};
  }

  TableWriter& out_;
  std::unordered_map<int64_t, const SymbolRead*> sources_;  // By symbol.
  std::unordered_map<Size, Slot, boost::hash<Size>> slots_;
  std::vector<std::vector<Words>> levels_;
};

TableWriter::TableWriter(const Plan& plan, const KnownSizes& sizes, std::unordered_map<int32_t, int64_t> arena_offsets,
                         int64_t arena_bytes)
    : plan_(plan),
      sizes_(sizes),
      arena_offsets_(std::move(arena_offsets)),
      scratch_start_(arena_bytes),
      scratch_end_(arena_bytes),
      arena_top_(arena_bytes) {}

void TableWriter::add_to_last_word(const Size& size, int32_t scalar) {
  const int32_t word = next_word() - 1;
  const Size known = size.is_constant() ? size : sizes_.reduced(size);
  if (!known.is_constant()) {
    unknowns_.push_back({.word = word, .size = known, .scalar = scalar});
  } else if (scalar == kNone) {
    table_.words[word] += known.constant();
  } else {
    table_.scalar_uses.push_back({.word = word, .scalar = scalar, .factor = known.constant()});
  }
}

void TableWriter::add(const Size& size) {
  table_.words.push_back(0);
  add_to_last_word(size, kNone);
}

void TableWriter::add_address(int32_t base, int64_t offset) {
  const auto in_arena = arena_offsets_.find(base);
  const bool is_in_arena = in_arena != arena_offsets_.end();
  table_.base_uses.push_back({.word = next_word(), .base = is_in_arena ? kArenaBase : base});
  table_.words.push_back(offset + (is_in_arena ? in_arena->second : 0));
}

void TableWriter::add_start(const Operand& operand) {
  const Buffer* const buffer = operand.buffer == kNone ? nullptr : &plan_.schedule->buffers[operand.buffer];
  const int64_t unit = buffer == nullptr ? 1 : elementSize(operand.dtype);
  if (buffer == nullptr) {
    add(0);
  } else if (buffer->kind == BufferKind::size) {
    return add(buffer->value);
  } else if (buffer->kind == BufferKind::scalars) {
    add(0);
    return add_to_last_word(1, static_cast<int32_t>(operand.access.offset.constant() * unit / elementSize(kInt64)));
  } else {
    add_address(address_of(operand).base, 0);
    add_to_last_word(address_of(operand).offset, kNone);
  }
  add_to_last_word(operand.access.offset * unit, kNone);
  for (const Shift& shift : operand.access.shifts) add_to_last_word(shift.stride * unit, shift.scalar);
}

void TableWriter::add_grid(const Kernel& kernel, int rank, size_t arrays) {
  add(rank);
  for (int dim = rank - 1; dim >= 0; --dim) {
    add(kernel.extents[dim]);
    for (const Operand& operand : std::span(kernel.operands).first(arrays)) add(operand.access.strides[dim]);
  }
}

int64_t TableWriter::take_scratch(int64_t bytes) {
  kernels::check_allocation_size(bytes);
  const int64_t offset = std::exchange(scratch_end_, scratch_end_ + kernels::round_up(bytes, kernels::kAlignment));
  kernels::check_allocation_size(scratch_end_);
  arena_top_ = std::max(arena_top_, scratch_end_);
  return offset;
}

int64_t TableWriter::take_counters(int64_t count) {
  if (counters_taken_ + count > kCounterCount) return -1;
  return std::exchange(counters_taken_, counters_taken_ + count) * elementSize(kInt32);
}

void TableWriter::begin_batch() {
  scratch_end_ = scratch_start_;
  counters_taken_ = 0;
}

GridLaunch TableWriter::add_launch(DeviceKernelId device_kernel, size_t jobs,
                                   const std::function<int64_t(size_t)>& write_job) {
  GridLaunch launch{.device_kernel = device_kernel, .first_word = next_word()};
  const size_t first_blocks = launch.first_word + 1;
  const size_t starts = first_blocks + jobs + 1;
  table_.words.push_back(static_cast<int64_t>(jobs));
  table_.words.resize(starts + jobs);
  for (size_t job = 0; job < jobs; ++job) {
    table_.words[starts + job] = next_word() - launch.first_word;
    launch.blocks += write_job(job);
    table_.words[first_blocks + job + 1] = launch.blocks;
  }
  launch.word_count = next_word() - launch.first_word;
  return launch;
}

std::optional<GridLaunch> TableWriter::add_formulas() {
  if (unknowns_.empty()) return std::nullopt;
  table_.has_formulas = true;
  const std::vector<Unknown> unknowns = std::exchange(unknowns_, {});
  FormulaWriter formulas(*this);
  for (auto first = unknowns.begin(); first != unknowns.end();) {
    const auto end = std::find_if(first, unknowns.end(), [&](const Unknown& each) { return each.word != first->word; });
    formulas.add_sum({first, end});
    first = end;
  }
  return add_launch(plan_.sizes_device_kernel, 1, [&](size_t /*job*/) { return formulas.write_job(); });
}

}  // namespace weft::jit::cuda
