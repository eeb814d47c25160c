#include "jit/schedule/stages.hpp"

#include <algorithm>
#include <unordered_map>

#include "jit/backend.hpp"
#include "jit/schedule/loop_order.hpp"
#include "kernels/memory.hpp"

namespace weft::jit {
namespace {

using trace::rank;

// A product joins a chain of row blocks if its b, which every block reads, stays in the L2 cache.
constexpr int64_t kLargestChainedWeight = int64_t{384} << 10;
// With fewer rows than this, packing b costs about as much as using it.
constexpr int64_t kFewestRowsToPackFor = 16;

constexpr size_t kUsualOperands = 4;

class StageBuilder {
 public:
  StageBuilder(Program program, const Groups& groups, const Options& options)
      : terms_(std::move(program.terms)), groups_(groups), options_(options), instruction_of_(terms_.size(), kNone) {
    schedule_.buffers = std::move(program.buffers);
  }

  Schedule run() && {
    find_crossings();
    schedule_.stages.reserve(groups_.members.size());
    for (const std::vector<TermId>& members : groups_.members) {
      const Term& first = terms_[members.front()];
      switch (first.kind) {
        case TermKind::matmul: stage_of_.push_back(add(product(first))); break;
        case TermKind::routine: stage_of_.push_back(add(routine(first))); break;
        case TermKind::join:
          stage_of_.push_back(add({.kind = StageKind::join, .extents = {1}, .operands = {operand(first, Role::read)}}));
          break;
        default: stage_of_.push_back(add(loop(members)));
      }
    }
    return std::move(schedule_);
  }

 private:
  struct Crossing {
    Location location;
    bool needs_store = true;
  };

  StageId add(Stage stage) {
    schedule_.stages.push_back(std::move(stage));
    return static_cast<StageId>(schedule_.stages.size()) - 1;
  }

  void find_crossings() {
    for (TermId id = 0; id < std::ssize(terms_); ++id) {
      if (terms_[id].kind == TermKind::matmul) ++weight_uses_[terms_[id].operands[1]];
      for (const TermId source : terms_[id].operands) {
        if (!terms_[source].is_floating() && groups_.group_of[source] != groups_.group_of[id])
          crossings_.try_emplace(source);
      }
    }
    // A value that its own loop stores anyway, row by row, can be read back from there.
    for (TermId id = 0; id < std::ssize(terms_); ++id) {
      const Term& store = terms_[id];
      if (store.kind != TermKind::store || groups_.group_of[store.operands[0]] != groups_.group_of[id]) continue;
      const auto crossing = crossings_.find(store.operands[0]);
      if (crossing != crossings_.end() && (store.domain.empty() || store.location.access.strides.back() == 1)) {
        crossing->second = {.location = store.location, .needs_store = false};
      }
    }
  }

  Operand operand(const Term& term, Role role) const {
    Operand result{.role = role,
                   .dtype = term.dtype,
                   .buffer = term.location.buffer,
                   .access = term.location.access,
                   .indexed_extent = term.indexed_extent,
                   .indexed_stride = term.indexed_stride};
    for (const TermId write : term.after) {
      const StageId writer = stage_of_[groups_.group_of[write]];
      if (result.writers.empty() || result.writers.back() != writer) result.writers.push_back(writer);
    }
    return result;
  }

  // ---- Loops ----

  Stage loop(const std::vector<TermId>& members) {
    Stage stage{.extents = terms_[members.front()].domain};
    stage.body.reserve(2 * members.size());
    stage.operands.reserve(kUsualOperands);
    for (const TermId id : members) {
      const int32_t value = emit(stage, id);
      const auto crossing = crossings_.find(id);
      if (crossing == crossings_.end() || !crossing->second.needs_store) continue;
      Term store{.kind = TermKind::store, .dtype = terms_[id].dtype};
      const int64_t bytes = trace::numel(stage.extents) * elementSize(store.dtype);
      store.location = {.buffer = add_temporary(schedule_.buffers, bytes), .access = dense_access(stage.extents)};
      crossing->second.location = store.location;
      append(stage, {.opcode = Opcode::store, .dtype = store.dtype, .operands = {value, kNone, kNone}},
             operand(store, Role::write));
    }
    for (const TermId id : emitted_) instruction_of_[id] = kNone;
    emitted_.clear();
    order_loops(stage, vector_lanes(options_.isa));
    return stage;
  }

  static int32_t append(Stage& stage, Instruction instruction, std::optional<Operand> port = std::nullopt) {
    if (port) {
      instruction.port = static_cast<int32_t>(stage.operands.size());
      stage.operands.push_back(std::move(*port));
    }
    stage.body.push_back(instruction);
    return static_cast<int32_t>(stage.body.size()) - 1;
  }

  int32_t remember(TermId id, int32_t instruction) {
    emitted_.push_back(id);
    return instruction_of_[id] = instruction;
  }

  // Recurses only through floating terms, which are a few ops deep at most.
  int32_t value_of(Stage& stage, TermId id) {
    if (instruction_of_[id] != kNone) return instruction_of_[id];
    if (terms_[id].is_floating()) return emit(stage, id);
    const Term load{
        .kind = TermKind::load, .dtype = terms_[id].dtype, .after = {id}, .location = crossings_.at(id).location};
    return remember(id, append(stage, {.opcode = Opcode::load, .dtype = load.dtype}, operand(load, Role::read)));
  }

  int32_t emit(Stage& stage, TermId id) {
    const Term& term = terms_[id];
    Instruction instruction{.dtype = term.dtype, .bits = term.bits};
    for (size_t i = 0; i < term.operands.size(); ++i) instruction.operands.at(i) = value_of(stage, term.operands[i]);
    if (term.kind == TermKind::compute || term.kind == TermKind::reduce) instruction.op = term.op;

    const auto finish = [&](Opcode opcode, std::optional<Role> role) {
      instruction.opcode = opcode;
      return remember(id, role ? append(stage, instruction, operand(term, *role)) : append(stage, instruction));
    };
    switch (term.kind) {
      case TermKind::index: return finish(Opcode::index, Role::index);
      case TermKind::load: return finish(Opcode::load, Role::read);
      case TermKind::gather: return finish(Opcode::gather, Role::read);
      case TermKind::compute: return finish(Opcode::compute, std::nullopt);
      case TermKind::store: return finish(Opcode::store, Role::write);
      case TermKind::reduce: return finish(Opcode::reduce, Role::reduce);
      default: return finish(Opcode::constant, std::nullopt);
    }
  }

  // ---- Products and library calls ----

  Stage product(const Term& term) {
    const Term& a_load = terms_[term.operands[0]];
    Stage stage{.kind = StageKind::matmul,
                .extents = term.domain,
                .operands = {operand(a_load, Role::read), operand(terms_[term.operands[1]], Role::read),
                             operand(term, Role::write)}};
    stage.extents.push_back(a_load.domain.back());
    Shape& a = stage.operands[0].access.strides;
    Shape& b = stage.operands[1].access.strides;
    a.insert(a.end() - 1, 0);  // (m, k) becomes (m, n, k).
    std::swap(b[b.size() - 2], b.back());
    b.insert(b.end() - 2, 0);
    stage.operands[2].access.strides.push_back(0);
    merge_dims(stage, rank(stage.extents) - 3);
    if (rank(stage.extents) == 3) plan_single_product(stage, term.operands[1]);
    return stage;
  }

  void plan_single_product(Stage& stage, TermId weight) {
    const int64_t m = stage.extents[0];
    const int64_t weight_bytes = stage.extents[1] * stage.extents[2] * elementSize(stage.operands[1].dtype);
    const Shape& a = stage.operands[0].access.strides;
    const bool is_shared = weight_uses_.at(weight) > 1;
    const bool has_rows = a[0] >= a[2] && (is_shared || m >= kFewestRowsToPackFor);
    stage.is_tiled = !has_rows || weight_bytes > kLargestChainedWeight || !options_.uses(Pass::chain);
    if (m > 1 && (is_shared || !stage.is_tiled)) {
      auto [packed, is_new] = packed_weights_.try_emplace(weight);
      if (is_new) packed->second = pack(stage);
      stage.operands[1] = packed->second;
      stage.b_is_packed = true;
    }
  }

  // Adds the stage that packs the product's b, and returns the operand that reads the result.
  Operand pack(const Stage& product) {
    const int64_t n = product.extents[1];
    const int64_t k = product.extents[2];
    Operand source = product.operands[1];
    source.access.strides = {0, source.access.strides[2], source.access.strides[1]};
    const kernels::Multiplier& multiplier = multiplier_for(source.dtype, options_.isa);
    const BufferId buffer = add_temporary(schedule_.buffers, multiplier.packed_bytes(k, n));
    Operand packed{.role = Role::write,
                   .dtype = source.dtype,
                   .buffer = buffer,
                   .access = {.strides = {0, 0, 0}, .offset = 0, .shifts = {}}};
    const int64_t panels = kernels::ceil_div(n, multiplier.tile_columns());
    const StageId stage = add({.kind = StageKind::pack, .extents = {panels, k, n}, .operands = {source, packed}});
    packed.role = Role::read;
    packed.writers = {stage};
    return packed;
  }

  Stage routine(const Term& term) const {
    Stage stage{.kind = StageKind::routine, .extents = term.domain, .routine = term.routine};
    for (const TermId array : term.operands) stage.operands.push_back(operand(terms_[array], Role::read));
    stage.operands.push_back(operand(term, Role::write));
    if (!is_scatter(term.routine)) {
      move_dim(stage, term.line_dim, rank(stage.extents) - 1);
      merge_dims(stage, rank(stage.extents) - 1);
    }
    if (is_scatter(term.routine) || rank(stage.extents) == 1) add_unit_dim(stage);
    return stage;
  }

  std::vector<Term> terms_;
  const Groups& groups_;
  const Options& options_;
  Schedule schedule_;
  std::vector<StageId> stage_of_;  // By group.
  std::unordered_map<TermId, Crossing> crossings_;
  std::unordered_map<TermId, int> weight_uses_;
  std::unordered_map<TermId, Operand> packed_weights_;
  std::vector<int32_t> instruction_of_;  // By term, in the loop that is being built.
  std::vector<TermId> emitted_;
};

}  // namespace

Schedule build_stages(Program program, const Groups& groups, const Options& options) {
  return StageBuilder(std::move(program), groups, options).run();
}

}  // namespace weft::jit
