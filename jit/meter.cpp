#include "jit/meter.hpp"

#include <algorithm>
#include <sstream>

#include "jit/schedule/library_kernel.hpp"
#include "weft/error.hpp"

namespace weft::jit {
namespace {

// Amounts are doubles, since a broadcast may stand for more operations than an int64 can count.
int64_t saturated(double amount) { return static_cast<int64_t>(std::min(amount, 0x1p62)); }

// Typical values need not agree with each other, and so can make an extent negative.
double extent_at(const Size& size, std::span<const int64_t> symbols) {
  return static_cast<double>(std::max<int64_t>(value_at(size, symbols), 0));
}

bool is_arithmetic(const Instruction& instruction) {
  const bool only_moves =
      instruction.op == ScalarOp::cast || instruction.op == ScalarOp::bitcast || instruction.op == ScalarOp::select;
  return (instruction.opcode == Opcode::compute || instruction.opcode == Opcode::reduce) && !only_moves;
}

int64_t flops_per_point(const Stage& stage) {
  switch (stage.kind) {
    case StageKind::loop:
      return std::ranges::count_if(
          stage.body, [](const Instruction& each) { return is_arithmetic(each) && isFloatingType(each.dtype); });
    case StageKind::matmul: return isFloatingType(stage.operands.front().dtype) ? 2 : 0;
    case StageKind::library: return stage.kernel->flops_per_point();
    case StageKind::pack:
    case StageKind::join: break;
  }
  return 0;
}

// The first extent of a pack counts panels, which only cut its columns. Those of a selection count rows twice.
Shape points_of(const Stage& stage) {
  if (stage.kind == StageKind::pack) return {stage.extents[1], stage.extents[2]};
  if (stage.kernel && stage.kernel->obstacle() == Obstacle::is_selection) return {stage.extents[1], stage.extents[3]};
  return stage.extents;
}

// Sizes whose product is the number of elements that `operand` touches.
Shape footprint(const Stage& stage, const Operand& operand) {
  const bool is_gathered = stage.kind == StageKind::loop && !operand.writes() && operand.indexed_extent != 1;
  if (stage.kind == StageKind::pack || is_gathered) return points_of(stage);
  // A packed weight has no strides.
  if (stage.b_is_packed && &operand == &stage.operands[1]) return {stage.extents[1], stage.extents[2]};
  Shape factors{operand.indexed_extent};
  for (size_t dim = 0; dim < stage.extents.size(); ++dim) {
    if (!is_number(operand.access.strides[dim], 0)) factors.push_back(stage.extents[dim]);
  }
  return factors;
}

}  // namespace

class PlanMeter::Builder {
 public:
  explicit Builder(const Schedule& schedule)
      : schedule_(schedule), kernel_of_(schedule.stages.size(), kNone), last_reader_(schedule.buffers.size(), kNone) {
    for (int32_t kernel = 0; kernel < std::ssize(schedule.kernels); ++kernel) {
      for_each_stage(kernel, [&](StageId id) {
        kernel_of_[id] = kernel;
        for (const Operand& operand : schedule.stages[id].operands) {
          if (operand.role == Role::read && operand.buffer != kNone) last_reader_[operand.buffer] = kernel;
        }
      });
    }
  }

  KernelMeter build(int32_t kernel) const {
    KernelMeter meter;
    std::vector<Use> reads;
    std::vector<Use> writes;
    double most_work = -1;
    for_each_stage(kernel, [&](StageId id) {
      const Stage& stage = schedule_.stages[id];
      meter.flops.add(flops_per_point(stage), stage.extents, 0);
      add_to_label(stage, meter, most_work);
      // A product's fourth operand is only another form of its second.
      const size_t operands = stage.kind == StageKind::matmul ? 3 : stage.operands.size();
      for (const Operand& operand : std::span(stage.operands).first(operands)) {
        if (crosses_boundary(operand, kernel)) (operand.writes() ? writes : reads).push_back({&stage, &operand});
      }
    });
    meter.read = flow_of(std::move(reads));
    meter.written = flow_of(std::move(writes));
    return meter;
  }

 private:
  struct Use {
    const Stage* stage;
    const Operand* operand;

    BufferId buffer() const { return operand->buffer; }
  };

  template <class Visit>
  void for_each_stage(int32_t kernel, const Visit& visit) const {
    for (const Strand& strand : schedule_.kernels[kernel].strands) {
      for (const StageId id : strand.stages) {
        if (schedule_.stages[id].kind != StageKind::join) visit(id);
      }
    }
  }

  bool crosses_boundary(const Operand& operand, int32_t kernel) const {
    if (operand.buffer == kNone || operand.role == Role::index) return false;
    const BufferKind kind = schedule_.buffers[operand.buffer].kind;
    if (kind == BufferKind::scalars || kind == BufferKind::size) return false;
    if (operand.writes()) return kind == BufferKind::output || last_reader_[operand.buffer] > kernel;
    return operand.writers.empty() ||
           std::ranges::any_of(operand.writers, [&](StageId writer) { return kernel_of_[writer] != kernel; });
  }

  Flow flow_of(std::vector<Use> uses) const {
    std::ranges::sort(uses, {}, &Use::buffer);
    Flow flow;
    for (auto use = uses.begin(); use != uses.end();) {
      const BufferId buffer = use->buffer();
      Traffic traffic{.parts = {}, .most = schedule_.buffers[buffer].bytes};
      for (; use != uses.end() && use->buffer() == buffer; ++use) {
        const Stage& stage = *use->stage;
        traffic.parts.add(elementSize(use->operand->dtype), footprint(stage, *use->operand),
                          stage.kind == StageKind::pack ? stage.spare_rows : 0);
      }
      if (traffic.parts.is_constant() && traffic.most.is_constant()) {
        flow.constant += std::min(traffic.parts.at({}), extent_at(traffic.most, {}));
      } else {
        flow.symbolic.push_back(std::move(traffic));
      }
    }
    return flow;
  }

  static void add_to_label(const Stage& stage, KernelMeter& meter, double& most_work) {
    ++meter.stages;
    auto work = static_cast<double>(std::max<size_t>(stage.body.size(), 1));
    for (const Size& extent : points_of(stage)) work *= static_cast<double>(typical(extent));
    if (work > most_work) {
      most_work = work;
      meter.largest_stage = kind_name(stage);
      meter.largest_extents = stage.kind == StageKind::loop ? stage.extents : points_of(stage);
    }
    for (const Instruction& instruction : stage.body) {
      if (is_arithmetic(instruction) && std::ranges::find(meter.ops, instruction.op) == meter.ops.end())
        meter.ops.push_back(instruction.op);
    }
  }

  const Schedule& schedule_;
  std::vector<int32_t> kernel_of_;    // By stage.
  std::vector<int32_t> last_reader_;  // By buffer: a kernel.
};

void PlanMeter::Amount::add(int64_t weight, ShapeRef factors, const Size& condition) {
  if (weight == 0) return;
  if (!trace::is_constant(factors) || !condition.is_constant()) {
    products_.push_back({.weight = weight, .factors = Shape(factors.begin(), factors.end()), .condition = condition});
  } else if (condition.constant() >= 0) {
    auto product = static_cast<double>(weight);
    for (const Size& factor : factors) product *= static_cast<double>(factor.constant());
    constant_ += product;
  }
}

double PlanMeter::Amount::at(std::span<const int64_t> symbols) const {
  double sum = constant_;
  for (const Product& each : products_) {
    if (value_at(each.condition, symbols) < 0) continue;
    auto product = static_cast<double>(each.weight);
    for (const Size& factor : each.factors) product *= extent_at(factor, symbols);
    sum += product;
  }
  return sum;
}

double PlanMeter::Flow::at(std::span<const int64_t> symbols) const {
  double sum = constant;
  for (const Traffic& traffic : symbolic) sum += std::min(traffic.parts.at(symbols), extent_at(traffic.most, symbols));
  return sum;
}

PlanMeter::PlanMeter(const Schedule& schedule) {
  for (const SymbolSource& symbol : schedule.symbols) typical_symbols_.push_back(symbol.typical);
  const Builder builder(schedule);
  kernels_.reserve(schedule.kernels.size());
  for (int32_t kernel = 0; kernel < std::ssize(schedule.kernels); ++kernel) kernels_.push_back(builder.build(kernel));
}

Work PlanMeter::work(int32_t kernel, std::span<const int64_t> symbols) const {
  const KernelMeter& meter = kernels_[kernel];
  return {.bytes_read = saturated(meter.read.at(symbols)),
          .bytes_written = saturated(meter.written.at(symbols)),
          .flops = saturated(meter.flops.at(symbols))};
}

std::string PlanMeter::label(int32_t kernel) const {
  const KernelMeter& meter = kernels_[kernel];
  std::ostringstream out = plain_stream();
  out << meter.largest_stage << ' ' << ShapeRef(meter.largest_extents);
  if (meter.stages > 1) out << " and " << meter.stages - 1 << " more";
  if (!meter.ops.empty()) out << ':';
  for (const ScalarOp op : meter.ops) out << ' ' << info(op).name;
  return out.str();
}

void PlanMeter::add_runs(std::span<const KernelRun> runs) {
  const std::scoped_lock lock(mutex_);
  for (const KernelRun& run : runs) {
    ++kernels_[run.kernel].runs;
    kernels_[run.kernel].time += run.end - run.start;
  }
}

PlanMeter::MeanTime PlanMeter::mean_time(int32_t kernel) const {
  const std::scoped_lock lock(mutex_);
  const KernelMeter& meter = kernels_[kernel];
  if (meter.runs == 0) return {};
  return {.runs = meter.runs,
          .seconds = std::chrono::duration<double>(meter.time).count() / static_cast<double>(meter.runs)};
}

}  // namespace weft::jit
