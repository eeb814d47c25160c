#include "jit/meter.hpp"

#include <algorithm>
#include <sstream>

#include "jit/schedule/library_kernel.hpp"
#include "weft/error.hpp"

namespace weft::jit {
namespace {

// Amounts are doubles, since a broadcast may stand for more operations than an int64 can count.
int64_t saturated(double amount) { return static_cast<int64_t>(std::min(amount, 0x1p62)); }

// Size hints need not be consistent with each other, so they can make an extent negative.
double extent_at(const Size& size, std::span<const int64_t> symbols) {
  return static_cast<double>(std::max<int64_t>(value_at(size, symbols), 0));
}

bool is_arithmetic(const Instruction& instruction) {
  const bool only_moves =
      instruction.op == ScalarOp::cast || instruction.op == ScalarOp::bitcast || instruction.op == ScalarOp::select;
  return (instruction.opcode == Opcode::compute || instruction.opcode == Opcode::reduce) && !only_moves;
}

int64_t flops_per_point(const Kernel& kernel) {
  switch (kernel.kind) {
    case KernelKind::loop:
      return std::ranges::count_if(
          kernel.body, [](const Instruction& each) { return is_arithmetic(each) && isFloatingType(each.dtype); });
    case KernelKind::matmul: return isFloatingType(kernel.operands[2].dtype) ? 2 : 0;
    case KernelKind::library: return kernel.library->flops_per_point();
    case KernelKind::pack:
    case KernelKind::join: break;
  }
  return 0;
}

// The extents that count a kernel's work once. A pack's first extent only cuts its columns into panels, and a selection
// has an extent for its rows both before and after compaction.
Shape points_of(const Kernel& kernel) {
  if (kernel.kind == KernelKind::pack) return {kernel.extents[1], kernel.extents[2]};
  if (kernel.library && kernel.library->blocker() == FusionBlocker::is_selection)
    return {kernel.extents[1], kernel.extents[3]};
  return kernel.extents;
}

// Sizes whose product is the number of elements that `operand` touches.
Shape touched_extents(const Kernel& kernel, const Operand& operand) {
  const bool is_gathered = kernel.kind == KernelKind::loop && !operand.writes() && operand.indexed_extent != 1;
  if (kernel.kind == KernelKind::pack || is_gathered) return points_of(kernel);
  // A packed weight has no strides.
  if (kernel.b_is_packed && &operand == &kernel.operands[1]) return {kernel.extents[1], kernel.extents[2]};
  Shape factors{operand.indexed_extent};
  for (size_t dim = 0; dim < kernel.extents.size(); ++dim) {
    if (!is_number(operand.access.strides[dim], 0)) factors.push_back(kernel.extents[dim]);
  }
  return factors;
}

}  // namespace

class PlanMeter::Builder {
 public:
  explicit Builder(const Schedule& schedule)
      : schedule_(schedule), launch_of_(schedule.kernels.size(), kNone), last_reader_(schedule.buffers.size(), kNone) {
    for (int32_t launch = 0; launch < std::ssize(schedule.launches); ++launch) {
      for_each_kernel(launch, [&](KernelId id) {
        launch_of_[id] = launch;
        for (const Operand& operand : schedule.kernels[id].operands) {
          if (operand.role == Role::read && operand.buffer != kNone) last_reader_[operand.buffer] = launch;
        }
      });
    }
  }

  LaunchMeter build(int32_t launch) const {
    LaunchMeter meter;
    std::vector<Use> reads;
    std::vector<Use> writes;
    double most_work = -1;
    for_each_kernel(launch, [&](KernelId id) {
      const Kernel& kernel = schedule_.kernels[id];
      meter.flops.add(flops_per_point(kernel), kernel.extents, 0);
      add_to_label(kernel, meter, most_work);
      // A matmul's fourth operand is only the unpacked form of its second, or one row of bias.
      const size_t operands = kernel.kind == KernelKind::matmul ? 3 : kernel.operands.size();
      for (const Operand& operand : std::span(kernel.operands).first(operands)) {
        if (crosses_boundary(operand, launch)) (operand.writes() ? writes : reads).push_back({&kernel, &operand});
      }
    });
    meter.read = flow_of(std::move(reads));
    meter.written = flow_of(std::move(writes));
    return meter;
  }

 private:
  struct Use {
    const Kernel* kernel;
    const Operand* operand;

    BufferId buffer() const { return operand->buffer; }
  };

  template <class Visit>
  void for_each_kernel(int32_t launch, const Visit& visit) const {
    for (const FusionGroup& group : schedule_.launches[launch].groups) {
      for (const KernelId id : group.kernels) {
        if (schedule_.kernels[id].kind != KernelKind::join) visit(id);
      }
    }
  }

  bool crosses_boundary(const Operand& operand, int32_t launch) const {
    if (operand.buffer == kNone || operand.role == Role::index) return false;
    const BufferKind kind = schedule_.buffers[operand.buffer].kind;
    if (kind == BufferKind::scalars || kind == BufferKind::size) return false;
    if (operand.writes()) return kind == BufferKind::output || last_reader_[operand.buffer] > launch;
    return operand.writers.empty() ||
           std::ranges::any_of(operand.writers, [&](KernelId writer) { return launch_of_[writer] != launch; });
  }

  Flow flow_of(std::vector<Use> uses) const {
    std::ranges::sort(uses, {}, &Use::buffer);
    Flow flow;
    for (auto use = uses.begin(); use != uses.end();) {
      const BufferId buffer = use->buffer();
      Traffic traffic{.parts = {}, .most = schedule_.buffers[buffer].bytes};
      for (; use != uses.end() && use->buffer() == buffer; ++use) {
        const Kernel& kernel = *use->kernel;
        traffic.parts.add(elementSize(use->operand->dtype), touched_extents(kernel, *use->operand),
                          kernel.kind == KernelKind::pack ? kernel.spare_rows : 0);
      }
      if (traffic.parts.is_constant() && traffic.most.is_constant()) {
        flow.constant += std::min(traffic.parts.at({}), extent_at(traffic.most, {}));
      } else {
        flow.symbolic.push_back(std::move(traffic));
      }
    }
    return flow;
  }

  static void add_to_label(const Kernel& kernel, LaunchMeter& meter, double& most_work) {
    ++meter.kernels;
    auto work = static_cast<double>(std::max<size_t>(kernel.body.size(), 1));
    for (const Size& extent : points_of(kernel)) work *= static_cast<double>(size_hint(extent));
    if (work > most_work) {
      most_work = work;
      meter.largest_kernel = kind_name(kernel);
      meter.largest_extents = kernel.kind == KernelKind::loop ? kernel.extents : points_of(kernel);
    }
    for (const Instruction& instruction : kernel.body) {
      if (is_arithmetic(instruction) && std::ranges::find(meter.ops, instruction.op) == meter.ops.end())
        meter.ops.push_back(instruction.op);
    }
  }

  const Schedule& schedule_;
  std::vector<int32_t> launch_of_;    // By kernel.
  std::vector<int32_t> last_reader_;  // By buffer: the last launch that reads it.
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
  for (const SymbolSource& symbol : schedule.symbols) symbol_hints_.push_back(symbol.hint);
  const Builder builder(schedule);
  launches_.reserve(schedule.launches.size());
  for (int32_t launch = 0; launch < std::ssize(schedule.launches); ++launch) launches_.push_back(builder.build(launch));
}

Work PlanMeter::work(int32_t launch, std::span<const int64_t> symbols) const {
  const LaunchMeter& meter = launches_[launch];
  return {.bytes_read = saturated(meter.read.at(symbols)),
          .bytes_written = saturated(meter.written.at(symbols)),
          .flops = saturated(meter.flops.at(symbols))};
}

std::string PlanMeter::label(int32_t launch) const {
  const LaunchMeter& meter = launches_[launch];
  std::ostringstream out = plain_stream();
  out << meter.largest_kernel << ' ' << ShapeRef(meter.largest_extents);
  if (meter.kernels > 1) out << " and " << meter.kernels - 1 << " more";
  if (!meter.ops.empty()) out << ':';
  for (const ScalarOp op : meter.ops) out << ' ' << info(op).name;
  return out.str();
}

void PlanMeter::add_runs(std::span<const LaunchRun> runs) {
  const std::scoped_lock lock(mutex_);
  for (const LaunchRun& run : runs) {
    ++launches_[run.launch].runs;
    launches_[run.launch].time += run.end - run.start;
  }
}

PlanMeter::MeanTime PlanMeter::mean_time(int32_t launch) const {
  const std::scoped_lock lock(mutex_);
  const LaunchMeter& meter = launches_[launch];
  if (meter.runs == 0) return {};
  return {.runs = meter.runs,
          .seconds = std::chrono::duration<double>(meter.time).count() / static_cast<double>(meter.runs)};
}

}  // namespace weft::jit
