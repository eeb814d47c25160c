#include "jit/ir/unroll.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "jit/ir/interleave_rows.hpp"
#include "jit/ir/shuffles.hpp"
#include "jit/tuning/codegen.hpp"

namespace weft::jit {
namespace {

constexpr int kMinLanes = 4;
constexpr int kMaxCopies = 4;

// A longer row gains nothing from being fixed, and its offsets might not fit an instruction.
constexpr int64_t kMaxFixedColumns = 1 << 20;

// One value for each interleaved copy of the body.
using Copies = std::array<int32_t, kMaxCopies>;
constexpr Copies kNoCopies{kNoValue, kNoValue, kNoValue, kNoValue};

bool runs_per_vector(const VectorInstruction& instruction) {
  return varies_with_column(instruction.phase) || instruction.op == VectorOp::fold;
}

// The registers that one copy of the body needs at its busiest.
int register_pressure(const std::vector<VectorInstruction>& body) {
  std::vector<uint8_t> is_live(body.size());
  int live = 0;
  int most = 0;
  int totals = 0;
  for (size_t i = body.size(); i-- > 0;) {
    if (!runs_per_vector(body[i])) continue;
    if (body[i].op == VectorOp::fold) ++totals;
    live -= is_live[i];
    for (const int32_t operand : body[i].operands) {
      if (operand == kNoValue || !varies_with_column(body[operand].phase)) continue;
      live += 1 - std::exchange(is_live[operand], 1);
    }
    most = std::max(most, live);
  }
  return most + totals;
}

// The loads, or the stores, of one record's fields.
struct Record {
  std::vector<size_t> members;  // Positions in the body, in the order of their fields.
  // Where the vector access is emitted: at the first load or the last store, since moving the others there is safe.
  size_t moved_at = 0;
  ShuffleNetwork network;
};

// By Field::record.
std::map<int32_t, Record> collect_records(const Loop& loop, const std::vector<VectorInstruction>& body) {
  const auto field_at = [&](size_t position) { return loop.ports[body[position].port].field; };
  std::map<int32_t, Record> records;
  for (size_t i = 0; i < body.size(); ++i) {
    if (body[i].port >= 0 && field_at(i).exists()) records[field_at(i).record].members.push_back(i);
  }
  for (auto& [port, record] : records) {
    const bool is_load = body[record.members.front()].op == VectorOp::load;
    record.moved_at = is_load ? record.members.front() : record.members.back();
    std::ranges::sort(record.members, {},
                      [&](size_t position) { return std::pair(field_at(position).index, position); });
    std::vector<int> fields;
    fields.reserve(record.members.size());
    for (const size_t member : record.members) fields.push_back(field_at(member).index);
    const auto element_bytes = static_cast<int>(elementSize(loop.ports[port].dtype));
    const int size = loop.ports[port].field.record_size;
    record.network = is_load ? plan_record_load(element_bytes, size, fields) : plan_record_store(element_bytes, size);
  }
  return records;
}

class Unroller {
 public:
  Unroller(const Loop& loop, const std::vector<VectorInstruction>& body, const VectorTarget& target)
      : loop_(loop), body_(body), records_(collect_records(loop, body)) {
    program_.fixed_columns = loop.fixed_columns <= kMaxFixedColumns ? loop.fixed_columns : 0;
    choose_lanes(target);
    choose_copies(target);
    if (program_.rows_at_once > 1) body_ = interleave_rows(body, program_.rows_at_once);
    values_.assign(body_.size(), kNoCopies);
    totals_.assign(body_.size(), kNoCopies);
    program_.code.reserve(body_.size() * (copies_ + 2));
  }

  VectorProgram run() && {
    start_block(BlockKind::row);
    emit_phase(LoopPhase::entry, entry_);
    emit_phase(LoopPhase::row, current());
    start_totals();
    if (program_.fixed_columns > 0) {
      emit_fixed_columns();
    } else {
      emit_any_columns();
    }
    emit_phase(LoopPhase::row_end, current());
    emit_phase(LoopPhase::exit, exit_);
    program_.blocks.insert(program_.blocks.begin(), std::move(entry_));
    program_.blocks.push_back(std::move(exit_));
    return std::move(program_);
  }

 private:
  void choose_lanes(const VectorTarget& target) {
    int widest = 4;
    for (const VectorInstruction& instruction : body_) {
      if (runs_per_vector(instruction) && elementSize(instruction.type) == 8) widest = 8;
    }
    int lanes = target.vector_bytes / widest;
    while (program_.fixed_columns > 0 && lanes > kMinLanes && lanes / 2 >= program_.fixed_columns) lanes /= 2;
    program_.lanes = lanes;
    program_.vector_bytes = lanes * widest;
  }

  const Record* record_of(const VectorInstruction& instruction) const {
    if (instruction.port < 0 || !loop_.ports[instruction.port].field.exists()) return nullptr;
    return &records_.at(loop_.ports[instruction.port].field.record);
  }

  int size_of(const VectorInstruction& instruction) const {
    if (record_of(instruction) != nullptr) return program_.lanes;
    const bool is_strided = instruction.port >= 0 && loop_.ports[instruction.port].column_step == Step::strided;
    const bool goes_by_lane = is_strided || instruction.op == VectorOp::gather || instruction.op == VectorOp::call;
    return goes_by_lane ? 2 * program_.lanes : 1;
  }

  void choose_copies(const VectorTarget& target) {
    int64_t size = 0;
    for (const VectorInstruction& instruction : body_) {
      if (runs_per_vector(instruction)) size += size_of(instruction);
    }
    const int pressure = register_pressure(body_);
    const int registers = target.registers * (size >= tuning::kLongChain * pressure ? tuning::kMostOverbooking : 1);
    while (copies_ > 1 && (copies_ * size > tuning::kLongestInterleavedBody || copies_ * pressure > registers)) {
      copies_ /= 2;
    }
    if (program_.fixed_columns == 0) return;
    const int64_t vectors = (program_.fixed_columns + program_.lanes - 1) / program_.lanes;
    is_straight_ = vectors * size <= tuning::kLongestStraightRow || program_.fixed_columns < 2 * columns_of(copies_);
    if (vectors < copies_ && size >= tuning::kShortestBodyToInterleaveRows && can_interleave_rows(loop_)) {
      program_.rows_at_once = std::min(copies_ / static_cast<int>(vectors), kMaxRowsAtOnce);
    }
    copies_ = static_cast<int>(std::min<int64_t>(copies_, vectors));
  }

  int64_t columns_of(int vectors) const { return int64_t{vectors} * program_.lanes; }

  Block& current() { return program_.blocks.back(); }

  void start_block(BlockKind kind, int vectors = 0) {
    program_.blocks.push_back({.kind = kind, .step = vectors * program_.lanes, .instructions = {}});
  }

  int32_t append(Block& block, const VectorInstruction& instruction) {
    const auto id = static_cast<int32_t>(program_.code.size());
    program_.code.push_back(instruction);
    block.instructions.push_back(id);
    return instruction.variable == kNoValue ? id : instruction.variable;
  }

  VectorInstruction with_operands_of_copy(VectorInstruction instruction, int copy) const {
    for (int32_t& operand : instruction.operands) {
      if (operand != kNoValue) operand = values_[operand][copy];
    }
    return instruction;
  }

  // Emits the instructions of a phase in which all lanes are equal, so that every copy shares them.
  void emit_phase(LoopPhase phase, Block& block) {
    for (size_t i = 0; i < body_.size(); ++i) {
      if (body_[i].phase != phase) continue;
      const bool is_fold = body_[i].op == VectorOp::fold;
      values_[i].fill(is_fold ? finish_total(i, block) : append(block, with_operands_of_copy(body_[i], 0)));
    }
  }

  void emit_any_columns() {
    emit_column_loop(copies_);
    if (copies_ > 1) emit_column_loop(1);
    start_block(BlockKind::tail);
    emit_vectors(0, program_.lanes - 1);
    start_block(BlockKind::row);
  }

  void emit_fixed_columns() {
    const int64_t step = columns_of(copies_);
    int64_t column = 0;
    if (!is_straight_) {
      emit_column_loop(copies_);
      start_block(BlockKind::row);
      column = program_.fixed_columns / step * step;
    }
    for (; column < program_.fixed_columns; column += step) {
      emit_vectors(column, std::min(step, program_.fixed_columns - column));
    }
  }

  void emit_column_loop(int vectors) {
    start_block(BlockKind::columns, vectors);
    emit_vectors(0, columns_of(vectors));
  }

  // With no loop over columns, what is the same in every row is computed once.
  Block& block_for(const VectorInstruction& instruction) {
    return is_straight_ && instruction.phase == LoopPhase::column ? entry_ : current();
  }

  // Interleaves as many copies of the body as cover `count` columns.
  void emit_vectors(int64_t first_column, int64_t count) {
    for (size_t i = 0; i < body_.size(); ++i) {
      if (!runs_per_vector(body_[i])) continue;
      const Record* const record = record_of(body_[i]);
      for (int copy = 0; columns_of(copy) < count; ++copy) {
        VectorInstruction instruction = with_operands_of_copy(body_[i], copy);
        instruction.column = static_cast<int32_t>(first_column + columns_of(copy));
        instruction.is_partial = columns_of(copy + 1) > count;
        if (instruction.op == VectorOp::fold) {
          add_to_total(instruction, totals_[i][copy]);
        } else if (instruction.op == VectorOp::accumulate) {
          accumulate(instruction);
        } else if (record == nullptr || instruction.is_partial) {
          values_[i][copy] = append(block_for(instruction), instruction);
        } else if (i == record->moved_at) {
          move_record(*record, instruction.column, copy);
        }
      }
    }
  }

  void move_record(const Record& record, int32_t column, int copy) {
    const ShuffleNetwork& network = record.network;
    const VectorInstruction& lowest = body_[record.members.front()];
    Block& block = block_for(lowest);
    const auto move_parts = [&](VectorOp op, int offset, int32_t value) {
      return append(block, {.op = op,
                            .type = lowest.type,
                            .column = column,
                            .port = lowest.port,
                            .operands = {value, kNoValue, kNoValue},
                            .bits = static_cast<uint64_t>(offset)});
    };

    const bool is_load = lowest.op == VectorOp::load;
    std::vector<int32_t> values;
    if (is_load) {
      for (const int offset : network.offsets) values.push_back(move_parts(VectorOp::load_parts, offset, kNoValue));
    } else {
      for (const size_t member : record.members) values.push_back(values_[body_[member].operands[0]][copy]);
    }
    for (const auto& [low, high, selector] : network.steps) {
      values.push_back(append(block, {.op = VectorOp::shuffle,
                                      .type = lowest.type,
                                      .operands = {values[low], values[high], kNoValue},
                                      .bits = selector}));
    }
    for (size_t i = 0; i < network.outputs.size(); ++i) {
      const int32_t output = values[network.outputs[i]];
      if (is_load) {
        values_[record.members[i]][copy] = output;
      } else {
        move_parts(VectorOp::store_parts, network.offsets[i], output);
      }
    }
  }

  int32_t combine(Block& block, const VectorInstruction& reduction, int32_t a, int32_t b, int32_t variable = kNoValue) {
    VectorInstruction result{.op = reduction.combiner, .type = reduction.type, .operands = {a, b, kNoValue}};
    if (isFloatingType(result.type) && (result.op == VectorOp::min || result.op == VectorOp::max)) {
      const int32_t extreme = append(block, result);
      const int32_t is_nan = append(block, {.op = VectorOp::ne, .type = result.type, .operands = {b, b, kNoValue}});
      result = {.op = VectorOp::bit_or, .type = result.type, .operands = {extreme, is_nan, kNoValue}};
    }
    result.variable = variable;
    return append(block, result);
  }

  void accumulate(const VectorInstruction& instruction) {
    VectorInstruction load = instruction;
    load.op = VectorOp::load;
    load.operands[0] = kNoValue;
    VectorInstruction store = instruction;
    store.op = VectorOp::store;

    // If every row accumulates into the same few vectors, they stay in registers, and are stored once at the exit.
    const bool is_held = is_straight_ && !loop_.ports[instruction.port].moves_with_row;
    const int32_t before = append(is_held ? entry_ : current(), load);
    store.operands[0] = combine(current(), instruction, before, instruction.operands[0], is_held ? before : kNoValue);
    append(is_held ? exit_ : current(), store);
  }

  // A loop-carried total needs a mutable variable. Any other total is a chain of SSA values.
  bool is_carried(const VectorInstruction& fold) const { return !is_straight_ || fold.phase == LoopPhase::exit; }

  void start_totals() {
    for (size_t i = 0; i < body_.size(); ++i) {
      const VectorInstruction& fold = body_[i];
      if (fold.op != VectorOp::fold || !is_carried(fold)) continue;
      const VectorInstruction start{
          .op = VectorOp::copy, .type = fold.type, .operands = {values_[fold.operands[1]][0], kNoValue, kNoValue}};
      for (int copy = 0; copy < copies_; ++copy) {
        totals_[i][copy] = append(fold.phase == LoopPhase::exit ? entry_ : current(), start);
      }
    }
  }

  int32_t active_lanes(ScalarType type) {
    int32_t& mask = active_lanes_[elementSize(type) == 4 ? 0 : 1];
    if (mask == kNoValue) mask = append(entry_, {.op = VectorOp::active_lanes, .type = type});
    return mask;
  }

  void add_to_total(const VectorInstruction& fold, int32_t& total) {
    int32_t value = fold.operands[0];
    if (fold.is_partial) {
      const int32_t mask = active_lanes(fold.type);
      value =
          append(current(), {.op = VectorOp::select, .type = fold.type, .operands = {mask, value, fold.operands[1]}});
    }
    total = total == kNoValue ? value : combine(current(), fold, total, value, is_carried(fold) ? total : kNoValue);
  }

  // The result is in the first lane, which is all that the instructions after a fold store.
  int32_t finish_total(size_t position, Block& block) {
    const VectorInstruction& fold = body_[position];
    Copies& totals = totals_[position];
    for (int count = copies_; count > 1; count -= count / 2) {
      for (int i = 0; i < count / 2; ++i) totals[i] = combine(block, fold, totals[i], totals[count - 1 - i]);
    }
    int32_t total = totals[0];
    for (int distance = program_.lanes / 2; distance > 0; distance /= 2) {
      if (program_.fixed_columns > 0 && distance >= program_.fixed_columns) continue;
      const int32_t swapped = append(block, {.op = VectorOp::swap_lanes,
                                             .type = fold.type,
                                             .operands = {total, kNoValue, kNoValue},
                                             .bits = static_cast<uint64_t>(distance * elementSize(fold.type))});
      total = combine(block, fold, total, swapped);
    }
    return total;
  }

  const Loop& loop_;
  std::vector<VectorInstruction> body_;
  std::map<int32_t, Record> records_;
  VectorProgram program_;
  Block entry_{.kind = BlockKind::entry, .instructions = {}};
  Block exit_{.kind = BlockKind::exit, .instructions = {}};
  int copies_ = kMaxCopies;
  bool is_straight_ = false;                                 // Whether a row has no loop over its columns.
  std::vector<Copies> values_;                               // The latest copies of each instruction of the body.
  std::vector<Copies> totals_;                               // For each fold.
  std::array<int32_t, 2> active_lanes_{kNoValue, kNoValue};  // One for each lane width.
};

}  // namespace

VectorProgram unroll(const Loop& loop, const std::vector<VectorInstruction>& body, const VectorTarget& target) {
  return Unroller(loop, body, target).run();
}

}  // namespace weft::jit
