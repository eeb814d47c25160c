#include "jit/schedule/stages.hpp"

#include <algorithm>
#include <unordered_map>

#include "jit/backend.hpp"
#include "jit/schedule/library_kernel.hpp"
#include "jit/schedule/loop_order.hpp"
#include "jit/schedule/mentions.hpp"

namespace weft::jit {
namespace {

using trace::rank;

constexpr size_t kUsualOperands = 4;

class StageBuilder {
 public:
  StageBuilder(Program program, const Groups& groups, const Target& target)
      : terms_(std::move(program.terms)), groups_(groups), instruction_of_(terms_.size(), kNone) {
    schedule_.target = target;
    schedule_.buffers = std::move(program.buffers);
    schedule_.symbols = std::move(program.symbols);
  }

  Schedule run() && {
    find_crossings();
    schedule_.stages.reserve(groups_.members.size());
    for (const std::vector<TermId>& members : groups_.members) {
      const Term& first = terms_[members.front()];
      switch (first.kind) {
        case TermKind::matmul: stage_of_.push_back(add(product(first))); break;
        case TermKind::library: stage_of_.push_back(add(library(first))); break;
        case TermKind::join:
          stage_of_.push_back(add({.kind = StageKind::join, .extents = {1}, .operands = {operand(first, Role::read)}}));
          break;
        default: stage_of_.push_back(add(loop(members)));
      }
      if (first.stands_alone()) schedule_.stages.back().nodes = {first.node};
    }
    return std::move(schedule_);
  }

 private:
  struct Crossing {
    Location location;
    bool needs_store = true;
  };

  struct PackedWeight {
    Operand operand;
    Size spare_rows;
  };

  void note_symbols(Stage& stage) const {
    Mentions mentions(schedule_.buffers, schedule_.symbols);
    mentions.add(stage.extents);
    mentions.add(stage.spare_rows);
    if (stage.kernel) mentions.add(stage.kernel->sizes());
    if (stage.indirect) {
      mentions.add(stage.indirect->extents);
      mentions.add(stage.indirect->strides);
    }
    for (const Operand& operand : stage.operands) {
      mentions.add(operand.buffer, operand.access);
      mentions.add({operand.indexed_extent, operand.indexed_stride});
    }
    stage.has_symbols = mentions.any();
    stage.size_sources = mentions.sources();
  }

  StageId add(Stage&& stage) {
    if (!schedule_.symbols.empty()) note_symbols(stage);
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
    stage.nodes.reserve(2 * members.size());
    for (const TermId id : members) {
      const int32_t value = emit(stage, id);
      const auto crossing = crossings_.find(id);
      if (crossing == crossings_.end() || !crossing->second.needs_store) continue;
      Term store{.kind = TermKind::store, .dtype = terms_[id].dtype};
      const Size bytes = trace::numel(stage.extents) * elementSize(store.dtype);
      store.location = {.buffer = add_temporary(schedule_.buffers, bytes, terms_[id].node),
                        .access = dense_access(stage.extents)};
      crossing->second.location = store.location;
      append(stage, {.opcode = Opcode::store, .dtype = store.dtype, .operands = {value, kNone, kNone}},
             operand(store, Role::write));
    }
    for (const TermId id : emitted_) instruction_of_[id] = kNone;
    emitted_.clear();
    if (schedule_.target.is_cuda()) {
      order_dims(stage);
    } else {
      order_loops(stage, schedule_.target);
    }
    return stage;
  }

  static int32_t append(Stage& stage, const Instruction& instruction) {
    stage.body.push_back(instruction);
    return static_cast<int32_t>(stage.body.size()) - 1;
  }

  static int32_t append(Stage& stage, Instruction instruction, Operand&& port) {
    instruction.port = static_cast<int32_t>(stage.operands.size());
    stage.operands.push_back(std::move(port));
    return append(stage, instruction);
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
    if (term.node != kNone) stage.nodes.push_back(term.node);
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
    const Shape& b_shape = terms_[term.operands[1]].domain;
    stage.extents.push_back(b_shape[b_shape.size() - 2]);
    Shape& a = stage.operands[0].access.strides;
    if (term.indirection) {
      stage.indirect = std::make_shared<IndirectOperand>(
          IndirectOperand{.extents = a_load.domain, .strides = a, .split = term.indirection});
      a = term.indirection.is_transposed ? Shape{1, stage.extents[0]} : Shape{stage.extents[2], 1};
    }
    Shape& b = stage.operands[1].access.strides;
    a.insert(a.end() - 1, 0);  // (m, k) becomes (m, n, k).
    std::swap(b[b.size() - 2], b.back());
    b.insert(b.end() - 2, 0);
    stage.operands[2].access.strides.push_back(0);
    merge_dims(stage, rank(stage.extents) - 3);
    if (rank(stage.extents) == 3 && !schedule_.target.is_cuda()) plan_single_product(stage, term.operands[1]);
    return stage;
  }

  bool is_computed(const Size& size) const {
    Mentions mentions(schedule_.buffers, schedule_.symbols);
    mentions.add(size);
    return !mentions.sources().empty();
  }

  void plan_single_product(Stage& stage, TermId weight) {
    const Size m = stage.extents[0];
    const int64_t weight_bytes = likely(stage.extents[1] * stage.extents[2] * elementSize(stage.operands[1].dtype));
    const Shape& a = stage.operands[0].access.strides;
    // Each iteration of a loop, and each block of an indirect operand's rows, meets all of b.
    const bool is_shared = weight_uses_.at(weight) > 1 || schedule_.buffers[stage.operands[1].buffer].is_invariant ||
                           (stage.indirect && !stage.indirect->split.is_transposed);
    const auto signed_likely = [](const Size& stride) {
      return typical(stride) < 0 ? -likely(stride) : likely(stride);
    };
    const bool has_rows = signed_likely(a[0]) >= signed_likely(a[2]) &&
                          (is_shared || likely(m) >= schedule_.target.matmul.fewest_rows_to_pack);
    stage.is_tiled = !has_rows || weight_bytes > schedule_.target.matmul.most_fused_weight_bytes ||
                     !schedule_.target.uses(Pass::chain);

    // Blocks of a transposed indirect operand cut the inner dim, and a packed b cannot be cut there.
    if (stage.indirect && stage.indirect->split.is_transposed) return;
    const bool is_ragged = is_computed(m);
    const bool packs_itself =
        stage.is_tiled || (is_ragged && likely(m) < schedule_.target.matmul.fewest_ragged_rows_to_pack);
    if (!may_exceed_one(m) || (packs_itself && !is_shared)) return;
    auto [packed, is_new] = packed_weights_.try_emplace(weight);
    if (is_new) {
      // To depend on a computed size, the packing would have to wait for it.
      if (!m.is_constant() && !is_ragged)
        packed->second.spare_rows = m - (is_shared ? 2 : schedule_.target.matmul.fewest_rows_to_pack);
      packed->second.operand = pack(stage, packed->second.spare_rows);
    }
    stage.spare_rows = packed->second.spare_rows;
    if (!stage.spare_rows.is_constant()) stage.operands.push_back(stage.operands[1]);
    stage.operands[1] = packed->second.operand;
    stage.b_is_packed = true;
  }

  // Adds the stage that packs the product's b, and returns the operand that reads the result.
  Operand pack(const Stage& product, const Size& spare_rows) {
    const Size& n = product.extents[1];
    const Size& k = product.extents[2];
    Operand source = product.operands[1];
    source.access.strides = {0, source.access.strides[2], source.access.strides[1]};
    const kernels::Multiplier& multiplier = multiplier_for(source.dtype, schedule_.target.options.isa);
    const int64_t width = multiplier.tile_columns();
    const Size panels = floor_div(n + width - 1, width);
    const BufferId buffer = add_temporary(schedule_.buffers, panels * k * multiplier.packed_bytes(1, width), kNone);
    schedule_.buffers[buffer].is_invariant = schedule_.buffers[source.buffer].is_invariant && source.writers.empty();
    Operand packed{.role = Role::write,
                   .dtype = source.dtype,
                   .buffer = buffer,
                   .access = {.strides = {0, 0, 0}, .offset = 0, .shifts = {}}};
    const StageId stage = add(
        {.kind = StageKind::pack, .extents = {panels, k, n}, .operands = {source, packed}, .spare_rows = spare_rows});
    packed.role = Role::read;
    packed.writers = {stage};
    return packed;
  }

  Stage library(const Term& term) const {
    Stage stage{.kind = StageKind::library, .kernel = term.kernel};
    for (const TermId array : term.operands) stage.operands.push_back(operand(terms_[array], Role::read));
    stage.operands.push_back(operand(term, Role::write));
    term.kernel->tile(stage);
    return stage;
  }

  std::vector<Term> terms_;
  const Groups& groups_;
  Schedule schedule_;
  std::vector<StageId> stage_of_;  // By group.
  std::unordered_map<TermId, Crossing> crossings_;
  std::unordered_map<TermId, int> weight_uses_;
  std::unordered_map<TermId, PackedWeight> packed_weights_;
  std::vector<int32_t> instruction_of_;  // By term, in the loop that is being built.
  std::vector<TermId> emitted_;
};

}  // namespace

Schedule build_stages(Program program, const Groups& groups, const Target& target) {
  return StageBuilder(std::move(program), groups, target).run();
}

}  // namespace weft::jit
