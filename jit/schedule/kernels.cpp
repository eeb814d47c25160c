#include "jit/schedule/passes.hpp"

#include <algorithm>
#include <unordered_map>

#include "jit/backend.hpp"
#include "jit/schedule/free_symbols.hpp"
#include "jit/schedule/library_kernel.hpp"
#include "jit/schedule/loop_order.hpp"

namespace weft::jit {
namespace {

constexpr size_t kUsualOperands = 4;

class KernelBuilder {
 public:
  KernelBuilder(Program program, const Clusters& clusters, const Target& target)
      : terms_(std::move(program.terms)), clusters_(clusters), instruction_of_(terms_.size(), kNone) {
    schedule_.target = target;
    schedule_.buffers = std::move(program.buffers);
    schedule_.symbols = std::move(program.symbols);
  }

  Schedule run() && {
    find_crossings();
    schedule_.kernels.reserve(clusters_.members.size());
    for (const std::vector<TermId>& members : clusters_.members) {
      const Term& first = terms_[members.front()];
      kernel_of_.push_back(add(kernel_for(first, members)));
      if (first.stands_alone()) schedule_.kernels.back().nodes = {first.node};
    }
    return std::move(schedule_);
  }

 private:
  // Where a value that another cluster reads is stored.
  struct Crossing {
    Location location;
    bool needs_store = true;
  };

  struct PackedWeight {
    Operand operand;
    Size spare_rows;
  };

  Kernel kernel_for(const Term& first, const std::vector<TermId>& members) {
    switch (first.kind) {
      case TermKind::matmul: return matmul(first);
      case TermKind::library: return library(first);
      case TermKind::join: return {.kind = KernelKind::join, .extents = {1}, .operands = {operand(first, Role::read)}};
      default: return loop(members);
    }
  }

  void note_symbols(Kernel& kernel) const {
    FreeSymbols symbols(schedule_.buffers, schedule_.symbols);
    symbols.add(kernel.extents);
    symbols.add(kernel.spare_rows);
    if (kernel.library) symbols.add(kernel.library->sizes());
    if (kernel.indirect) {
      symbols.add(kernel.indirect->extents);
      symbols.add(kernel.indirect->strides);
    }
    for (const Operand& operand : kernel.operands) {
      symbols.add(operand.buffer, operand.access);
      symbols.add({operand.indexed_extent, operand.indexed_stride});
    }
    kernel.has_symbols = symbols.any();
    kernel.size_sources = symbols.sources();
  }

  KernelId add(Kernel&& kernel) {
    if (!schedule_.symbols.empty()) note_symbols(kernel);
    schedule_.kernels.push_back(std::move(kernel));
    return static_cast<KernelId>(schedule_.kernels.size()) - 1;
  }

  void find_crossings() {
    for (TermId id = 0; id < std::ssize(terms_); ++id) {
      if (terms_[id].kind == TermKind::matmul) ++weight_uses_[terms_[id].operands[1]];
      for (const TermId source : terms_[id].operands) {
        if (!terms_[source].is_rematerialized() && clusters_.cluster_of[source] != clusters_.cluster_of[id])
          crossings_.try_emplace(source);
      }
    }
    // A value that its own loop stores anyway, row by row, can be read back from there.
    for (TermId id = 0; id < std::ssize(terms_); ++id) {
      const Term& store = terms_[id];
      if (store.kind != TermKind::store || clusters_.cluster_of[store.operands[0]] != clusters_.cluster_of[id])
        continue;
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
    for (const TermId write : term.dependencies) {
      const KernelId writer = kernel_of_[clusters_.cluster_of[write]];
      if (result.writers.empty() || result.writers.back() != writer) result.writers.push_back(writer);
    }
    return result;
  }

  // ---- Loops ----

  Kernel loop(const std::vector<TermId>& members) {
    Kernel kernel{.extents = terms_[members.front()].domain};
    kernel.body.reserve(2 * members.size());
    kernel.operands.reserve(kUsualOperands);
    kernel.nodes.reserve(2 * members.size());
    for (const TermId id : members) {
      const int32_t value = emit(kernel, id);
      const auto crossing = crossings_.find(id);
      if (crossing == crossings_.end() || !crossing->second.needs_store) continue;
      Term store{.kind = TermKind::store, .dtype = terms_[id].dtype};
      const Size bytes = trace::numel(kernel.extents) * elementSize(store.dtype);
      store.location = {.buffer = add_temporary(schedule_.buffers, bytes, terms_[id].node),
                        .access = dense_access(kernel.extents)};
      crossing->second.location = store.location;
      append(kernel, {.opcode = Opcode::store, .dtype = store.dtype, .operands = {value, kNone, kNone}},
             operand(store, Role::write));
    }
    for (const TermId id : emitted_) instruction_of_[id] = kNone;
    emitted_.clear();
    if (schedule_.target.is_cuda()) {
      order_dims(kernel);
    } else {
      order_loops(kernel, schedule_.target);
    }
    return kernel;
  }

  static int32_t append(Kernel& kernel, const Instruction& instruction) {
    kernel.body.push_back(instruction);
    return static_cast<int32_t>(kernel.body.size()) - 1;
  }

  static int32_t append(Kernel& kernel, Instruction instruction, Operand&& port) {
    instruction.port = static_cast<int32_t>(kernel.operands.size());
    kernel.operands.push_back(std::move(port));
    return append(kernel, instruction);
  }

  int32_t remember(TermId id, int32_t instruction) {
    emitted_.push_back(id);
    return instruction_of_[id] = instruction;
  }

  // Recurses only through rematerialized terms, which are a few ops deep at most.
  int32_t value_of(Kernel& kernel, TermId id) {
    if (instruction_of_[id] != kNone) return instruction_of_[id];
    if (terms_[id].is_rematerialized()) return emit(kernel, id);
    const Term load{.kind = TermKind::load,
                    .dtype = terms_[id].dtype,
                    .dependencies = {id},
                    .location = crossings_.at(id).location};
    return remember(id, append(kernel, {.opcode = Opcode::load, .dtype = load.dtype}, operand(load, Role::read)));
  }

  int32_t emit(Kernel& kernel, TermId id) {
    const Term& term = terms_[id];
    if (term.node != kNone) kernel.nodes.push_back(term.node);
    Instruction instruction{.dtype = term.dtype, .bits = term.bits};
    for (size_t i = 0; i < term.operands.size(); ++i) instruction.operands.at(i) = value_of(kernel, term.operands[i]);
    if (trace::is_any_of(term.kind, TermKind::compute, TermKind::reduce, TermKind::scatter)) instruction.op = term.op;

    const auto finish = [&](Opcode opcode, std::optional<Role> role) {
      instruction.opcode = opcode;
      return remember(id, role ? append(kernel, instruction, operand(term, *role)) : append(kernel, instruction));
    };
    switch (term.kind) {
      case TermKind::index: return finish(Opcode::index, Role::index);
      case TermKind::load: return finish(Opcode::load, Role::read);
      case TermKind::gather: return finish(Opcode::gather, Role::read);
      case TermKind::compute: return finish(Opcode::compute, std::nullopt);
      case TermKind::store: return finish(Opcode::store, Role::write);
      case TermKind::reduce: return finish(Opcode::reduce, Role::reduce);
      case TermKind::scatter: return finish(Opcode::accumulate, Role::write);
      default: return finish(Opcode::constant, std::nullopt);
    }
  }

  // ---- Matmuls and library kernels ----

  Kernel matmul(const Term& term) {
    const Term& a_load = terms_[term.operands[0]];
    Kernel kernel{.kind = KernelKind::matmul,
                  .extents = term.domain,
                  .operands = {operand(a_load, Role::read), operand(terms_[term.operands[1]], Role::read),
                               operand(term, Role::write)}};
    const Shape& b_shape = terms_[term.operands[1]].domain;
    kernel.extents.push_back(b_shape[b_shape.size() - 2]);
    Shape& a = kernel.operands[0].access.strides;
    if (term.indirection) {
      kernel.indirect = std::make_shared<IndirectOperand>(
          IndirectOperand{.extents = a_load.domain, .strides = a, .split = term.indirection});
      a = term.indirection.is_transposed ? Shape{1, kernel.extents[0]} : Shape{kernel.extents[2], 1};
    }
    Shape& b = kernel.operands[1].access.strides;
    a.insert(a.end() - 1, 0);  // (m, k) becomes (m, n, k).
    std::swap(b[b.size() - 2], b.back());
    b.insert(b.end() - 2, 0);
    kernel.operands[2].access.strides.push_back(0);
    if (term.operands.size() > 2) {
      Shape& bias = kernel.operands.emplace_back(operand(terms_[term.operands[2]], Role::read)).access.strides;
      bias = {0, bias.back(), 0};
    }
    merge_dims(kernel, rank(kernel.extents) - 3);
    if (rank(kernel.extents) == 3 && !schedule_.target.is_cuda()) plan_single_matmul(kernel, term.operands[1]);
    return kernel;
  }

  bool is_computed(const Size& size) const {
    FreeSymbols symbols(schedule_.buffers, schedule_.symbols);
    symbols.add(size);
    return !symbols.sources().empty();
  }

  static int64_t signed_planning_size(const Size& stride) {
    return size_hint(stride) < 0 ? -planning_size(stride) : planning_size(stride);
  }

  // Decides whether an unbatched matmul is cut into tiles or into blocks of rows, and whether b is packed ahead of it.
  void plan_single_matmul(Kernel& kernel, TermId weight) {
    const Size m = kernel.extents[0];
    const int64_t weight_bytes =
        planning_size(kernel.extents[1] * kernel.extents[2] * elementSize(kernel.operands[1].dtype));
    const Shape& a = kernel.operands[0].access.strides;
    // Packing b pays if it is reused: by several matmuls, by the iterations of a for loop, or by an implicit GEMM.
    const bool is_shared = weight_uses_.at(weight) > 1 || schedule_.buffers[kernel.operands[1].buffer].is_invariant ||
                           (kernel.indirect && !kernel.indirect->split.is_transposed);
    const bool has_rows = signed_planning_size(a[0]) >= signed_planning_size(a[2]) &&
                          (is_shared || planning_size(m) >= schedule_.target.matmul.fewest_rows_to_pack);
    kernel.is_tiled = !has_rows || weight_bytes > schedule_.target.matmul.most_fused_weight_bytes ||
                      !schedule_.target.uses(Pass::chain);

    // A narrow b is widened as it is read. Only blocks of columns do that just once.
    if (kernel.operands[1].dtype != kernel.operands[2].dtype) {
      kernel.is_tiled = true;
      return;
    }
    // Blocks of a transposed indirect operand cut the inner dim, and a packed b cannot be cut there.
    if (kernel.indirect && kernel.indirect->split.is_transposed) return;
    // A lone column is read where it lies, as dot products.
    if (kernel.extents[1] == 1 && !kernel.indirect) return;
    const bool is_ragged = is_computed(m);
    const bool packs_itself =
        kernel.is_tiled || (is_ragged && planning_size(m) < schedule_.target.matmul.fewest_ragged_rows_to_pack);
    const bool is_too_large = weight_bytes > schedule_.target.matmul.most_packed_weight_bytes;
    if (!may_exceed_one(m) || (packs_itself && (!is_shared || is_too_large))) return;
    auto [packed, is_new] = packed_weights_.try_emplace(weight);
    if (is_new) {
      // Packing is never conditional on a data-dependent m, since it would have to wait for m to be computed.
      if (!m.is_constant() && !is_ragged)
        packed->second.spare_rows = m - (is_shared ? 2 : schedule_.target.matmul.fewest_rows_to_pack);
      packed->second.operand = pack(kernel, packed->second.spare_rows);
    }
    kernel.spare_rows = packed->second.spare_rows;
    if (!kernel.spare_rows.is_constant()) kernel.operands.push_back(kernel.operands[1]);
    kernel.operands[1] = packed->second.operand;
    kernel.b_is_packed = true;
  }

  // Adds the kernel that packs the matmul's b, and returns the operand that reads the result.
  Operand pack(const Kernel& matmul, const Size& spare_rows) {
    const Size& n = matmul.extents[1];
    const Size& k = matmul.extents[2];
    Operand source = matmul.operands[1];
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
    const KernelId kernel = add(
        {.kind = KernelKind::pack, .extents = {panels, k, n}, .operands = {source, packed}, .spare_rows = spare_rows});
    packed.role = Role::read;
    packed.writers = {kernel};
    return packed;
  }

  Kernel library(const Term& term) const {
    Kernel kernel{.kind = KernelKind::library, .library = term.library};
    for (const TermId array : term.operands) kernel.operands.push_back(operand(terms_[array], Role::read));
    kernel.operands.push_back(operand(term, Role::write));
    term.library->tile(kernel);
    return kernel;
  }

  std::vector<Term> terms_;
  const Clusters& clusters_;
  Schedule schedule_;
  std::vector<KernelId> kernel_of_;  // By cluster.
  std::unordered_map<TermId, Crossing> crossings_;
  std::unordered_map<TermId, int> weight_uses_;
  std::unordered_map<TermId, PackedWeight> packed_weights_;
  std::vector<int32_t> instruction_of_;  // By term, in the loop that is being built.
  std::vector<TermId> emitted_;
};

}  // namespace

Schedule build_kernels(Program program, const Clusters& clusters, const Target& target) {
  return KernelBuilder(std::move(program), clusters, target).run();
}

}  // namespace weft::jit
