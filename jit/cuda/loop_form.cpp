#include "jit/cuda/loop_form.hpp"

#include <algorithm>

#include "jit/cuda/plan.hpp"
#include "jit/schedule/split_reductions.hpp"
#include "jit/tuning/cuda.hpp"

namespace weft::jit::cuda {
namespace {

Step step_of(const Size& stride) {
  if (is_number(stride, 0)) return Step::none;
  return is_number(stride, 1) ? Step::unit : Step::strided;
}

// With room to spare for a last step past the end.
bool fits_32_bits(const Kernel& loop) {
  constexpr int64_t kLimit = int64_t{1} << 30;
  const auto fits = [&](const Operand& operand) {
    int64_t reach = 0;
    for (size_t dim = 0; dim < loop.extents.size(); ++dim)
      reach += (loop.extents[dim].constant() - 1) * std::abs(operand.access.strides[dim].constant());
    return reach <= kLimit;
  };
  const int64_t points = trace::numel(loop.extents).constant();
  return points > 0 && points <= kLimit && std::ranges::all_of(loop.operands, fits);
}

class FormChooser {
 public:
  FormChooser(const Plan& plan, const Kernel& kernel, Size rows_per_unit, LoopForm form)
      : plan_(plan),
        kernel_(kernel),
        rows_per_unit_(std::move(rows_per_unit)),
        last_dim_(trace::rank(kernel.extents) - 1),
        form_(std::move(form)) {}

  LoopForm run(const std::vector<BufferId>& written) && {
    find_walks(written);
    find_varying_values();
    form_.lanes = choose_lanes();
    form_.has_tail = !is_multiple(row(), form_.lanes);
    for (const Instruction& each : kernel_.body) {
      if (each.port != kNone) form_.ports[each.port].is_vector = form_.lanes > 1 && can_move_vectors(each, form_.lanes);
    }
    form_.transposed_dim = find_transposed_dim();
    return std::move(form_);
  }

 private:
  // Blocks of a chain may cut a loop of one dim at any unit.
  const Size& row() const { return last_dim_ == 0 ? rows_per_unit_ : kernel_.extents[last_dim_]; }

  bool is_passed_by_value(const Operand& operand) const {
    return operand.buffer != kNone &&
           trace::is_any_of(plan_.schedule->buffers[operand.buffer].kind, BufferKind::scalars, BufferKind::size);
  }

  void find_walks(const std::vector<BufferId>& written) {
    form_.sizes = kernel_.extents;
    std::vector<const Shape*> strides_of_walks;
    for (const Operand& operand : kernel_.operands) {
      if (operand.role == Role::reduce) {
        form_.reduced_dims = reduced_dims(operand);
        ++form_.reductions;
      }
      PortForm& port = form_.ports.emplace_back();
      if (is_passed_by_value(operand)) continue;
      port.is_read_only = std::ranges::count(written, operand.buffer) == 0;
      const Shape& strides = operand.access.strides;
      const auto known = std::ranges::find_if(strides_of_walks, [&](const Shape* other) { return *other == strides; });
      port.walk = static_cast<int32_t>(known - strides_of_walks.begin());
      if (known != strides_of_walks.end()) continue;
      strides_of_walks.push_back(&strides);
      Walk& walk = form_.walks.emplace_back();
      for (const Size& stride : strides) {
        walk.push_back(step_of(stride));
        if (walk.back() == Step::strided) form_.sizes.push_back(stride);
      }
    }
  }

  Step last_step(int32_t port) const {
    return port == kNone || form_.ports[port].walk == kNone ? Step::none : form_.walks[form_.ports[port].walk].back();
  }

  int find_transposed_dim() const {
    const auto fills_patches = [&](int dim) { return planning_size(kernel_.extents[dim]) >= 2 * tuning::kPatchRows; };
    if (form_.reductions > 0 || form_.is_in_chain || !is_large_loop(kernel_.extents, plan_.options) ||
        !fills_patches(last_dim_))
      return kNone;
    for (size_t port = 0; port < form_.ports.size(); ++port) {
      if (kernel_.operands[port].role == Role::index || last_step(static_cast<int32_t>(port)) != Step::strided)
        continue;
      const Walk& walk = form_.walks[form_.ports[port].walk];
      const auto dim = static_cast<int>(std::ranges::find(walk, Step::unit) - walk.begin());
      if (dim < last_dim_ && fills_patches(dim)) return dim;
    }
    return kNone;
  }

  void find_varying_values() {
    for (const Instruction& each : kernel_.body) {
      const auto varies = [&](int32_t operand) { return operand != kNone && form_.varies_by_lane[operand]; };
      const bool writes = each.port != kNone && kernel_.operands[each.port].writes();
      form_.varies_by_lane.push_back(writes || last_step(each.port) != Step::none ||
                                     std::ranges::any_of(each.operands, varies));
    }
  }

  bool can_move_vectors(const Instruction& access, int lanes) const {
    if (last_step(access.port) != Step::unit || trace::is_any_of(access.opcode, Opcode::index, Opcode::reduce))
      return false;
    if (access.opcode == Opcode::gather && form_.varies_by_lane[access.operands[0]]) return false;
    if (access.opcode == Opcode::accumulate) {
      const bool adds_floats = access.op == ScalarOp::add && access.dtype == kFloat32;
      if (!adds_floats || form_.varies_by_lane[access.operands[1]] || lanes < 4 || !is_multiple(row(), lanes))
        return false;
    }
    const Operand& operand = kernel_.operands[access.port];
    Shape steps = trace::to_shape(ShapeRef(operand.access.strides).slice(0, last_dim_));
    steps.push_back(operand.indexed_stride);
    if (last_dim_ == 0 && form_.is_in_chain) steps.push_back(rows_per_unit_);
    return plan_.alignment_of(operand, steps) >= std::min<int64_t>(lanes * elementSize(operand.dtype), kVectorBytes);
  }

  // Lanes put more bytes in flight, but each is a copy of the body. A small loop is better off with more threads.
  int choose_lanes() const {
    if (!is_large_loop(kernel_.extents, plan_.options)) return 1;
    for (int lanes = tuning::kMostLanes; lanes > 1; lanes /= 2) {
      if (suits_lanes(lanes)) return lanes;
    }
    return 1;
  }

  bool suits_lanes(int lanes) const {
    const bool reduces_columns = form_.reductions > 0 && !form_.is_reduced(last_dim_);
    const bool is_long = planning_size(row()) >= tuning::kFewestVectorsInRaggedRow * lanes;
    if (!is_multiple(row(), lanes) && (reduces_columns || !is_long)) return false;
    if (std::ranges::count(form_.varies_by_lane, true) * lanes > tuning::kMostInstructionsInLanes) return false;
    int64_t bytes = 0;
    bool has_vector = false;
    for (const Instruction& each : kernel_.body) {
      if (each.port == kNone || each.opcode == Opcode::index) continue;
      const bool is_vector = can_move_vectors(each, lanes);
      // Atomics are not cached, so neighbouring threads must take neighbouring elements.
      if (each.opcode == Opcode::accumulate && !is_vector) return false;
      if (last_step(each.port) == Step::none) continue;
      const int64_t own_bytes = lanes * elementSize(each.dtype);
      bytes += each.opcode == Opcode::reduce ? tuning::kRegisterCopiesOfTotal * own_bytes : own_bytes;
      has_vector = has_vector || (is_vector && own_bytes <= kVectorBytes);
    }
    return has_vector && bytes <= tuning::kMostBytesInLanes;
  }

  const Plan& plan_;
  const Kernel& kernel_;
  Size rows_per_unit_;
  int last_dim_;
  LoopForm form_;
};

// What the group's loops write, with the inputs that those outputs may lie over.
std::vector<BufferId> written_buffers(const Schedule& schedule, const FusionGroup& group) {
  std::vector<BufferId> written;
  for (const KernelId id : group.kernels) {
    for (const Operand& operand : schedule.kernels[id].operands) {
      if (!operand.writes()) continue;
      written.push_back(operand.buffer);
      const auto reuse = std::ranges::find(schedule.reuses, operand.buffer, &Reuse::output);
      if (reuse != schedule.reuses.end()) written.push_back(reuse->input);
    }
  }
  return written;
}

}  // namespace

bool is_worth_specializing(const Schedule& schedule, const FusionGroup& group) {
  bool has_large_loop = false;
  for (const KernelId id : group.kernels) {
    const Kernel& loop = schedule.kernels[id];
    if (loop.has_symbols || !fits_32_bits(loop)) return false;
    has_large_loop = has_large_loop || is_large_loop(loop.extents, schedule.target.options);
  }
  return has_large_loop;
}

FusionGroupJob job_for(const Plan& plan, const FusionGroup& group, bool is_specialized) {
  const bool is_chain = group.kernels.size() > 1;
  const std::vector<BufferId> written = written_buffers(*plan.schedule, group);
  FusionGroupJob job{.units = is_chain ? group.units : 1, .loops = {}};
  for (const KernelId id : group.kernels) {
    const Kernel& kernel = plan.schedule->kernels[id];
    const LoopForm begun{.is_in_chain = is_chain, .is_specialized = is_specialized};
    job.loops.push_back(
        {.kernel = &kernel, .form = FormChooser(plan, kernel, job.rows_per_unit(kernel), begun).run(written)});
  }
  return job;
}

}  // namespace weft::jit::cuda
