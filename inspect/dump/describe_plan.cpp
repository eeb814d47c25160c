#include "inspect/dump/describe_plan.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "inspect/dump/target.hpp"

namespace weft::inspection {
namespace {

using jit::BufferId;
using jit::StageId;

class PlanDescriber {
 public:
  PlanDescriber(const jit::CompiledTrace& compiled, const jit::Workings& workings, Report& report)
      : compiled_(compiled),
        simplified_(workings.simplified),
        schedule_(*workings.schedule),
        report_(report),
        target_(compiled.cuda ? cuda_target(compiled) : cpu_target(compiled, workings)),
        kernel_of_(schedule_.stages.size(), kNone) {
    for (const jit::SymbolSource& symbol : schedule_.symbols) symbols_.push_back(symbol.typical);
  }

  void run() {
    report_.target = target_->name();
    report_.schedule = to_text(schedule_);
    for (int32_t kernel = 0; kernel < std::ssize(schedule_.kernels); ++kernel) add_kernel(kernel);
    for (int32_t kernel = 0; kernel < std::ssize(schedule_.kernels); ++kernel) explain(kernel);
    add_memory();
  }

 private:
  int32_t recorded_node(BufferId buffer) const {
    const trace::NodeId node = schedule_.buffers[buffer].node;
    return node == jit::kNone ? kNone : simplified_[node].origin;
  }

  int64_t bytes_of(BufferId buffer) const { return value_at(schedule_.buffers[buffer].bytes, symbols_); }

  // ---- Kernels ----

  void add_kernel(int32_t id) {
    const jit::Work work = compiled_.meter->typical_work(id);
    Kernel kernel{.threads = target_->threads(id),
                  .bytes_read = work.bytes_read,
                  .bytes_written = work.bytes_written,
                  .flops = work.flops};
    const std::vector<jit::Strand>& strands = schedule_.kernels[id].strands;
    for (int32_t strand = 0; strand < std::ssize(strands); ++strand) {
      for (const StageId stage_id : strands[strand].stages) {
        const jit::Stage& stage = schedule_.stages[stage_id];
        kernel_of_[stage_id] = id;
        kernel.stages.push_back({.kind = std::string(kind_name(stage)),
                                 .extents = str(trace::ShapeRef(stage.extents)),
                                 .ops = ops_of(stage),
                                 .strand = strand,
                                 .listing = listing_of(stage_id)});
        for (const trace::NodeId node : stage.nodes) note_kernel(report_.simplified.nodes[node], id);
      }
    }
    report_.kernels.push_back(std::move(kernel));
  }

  static void note_kernel(Node& node, int32_t kernel) {
    if (node.kind == Kind::number || node.kind == Kind::input) return;
    if (node.kernels.empty() || node.kernels.back() != kernel) node.kernels.push_back(kernel);
  }

  int32_t listing_of(StageId stage) {
    std::string key = target_->listing_key(stage);
    if (key.empty()) return kNone;
    const auto [known, is_new] = listings_.try_emplace(std::move(key), report_.listings.size());
    if (is_new) report_.listings.push_back(target_->listing(stage));
    return known->second;
  }

  // ---- Boundaries ----

  // The kernels that an operand waits for, each with the buffer that it fills: the operand's own, or one of sizes.
  // A join stands for its own writers.
  std::set<std::pair<int32_t, BufferId>> awaited_by(const jit::Operand& read) const {
    std::set<std::pair<int32_t, BufferId>> awaited;
    std::vector<StageId> writers(read.writers.begin(), read.writers.end());
    while (!writers.empty()) {
      const StageId id = writers.back();
      const jit::Stage& writer = schedule_.stages[id];
      writers.pop_back();
      if (writer.kind == jit::StageKind::join) {
        writers.insert(writers.end(), writer.operands[0].writers.begin(), writer.operands[0].writers.end());
        continue;
      }
      for (const jit::Operand& write : writer.operands) {
        if (write.writes() && (write.buffer == read.buffer || holds_sizes(write.buffer))) {
          awaited.emplace(kernel_of_[id], write.buffer);
        }
      }
    }
    return awaited;
  }

  bool holds_sizes(BufferId buffer) const {
    return std::ranges::find(schedule_.symbols, buffer, &jit::SymbolSource::buffer) != schedule_.symbols.end();
  }

  // Why `stage`, which is in the kernel `to`, could not be in `from`, and so reads that kernel's result from memory.
  std::string reason_for(const jit::Stage& stage, int32_t from, int32_t to, int32_t last_awaited) const {
    const bool is_held = stage.obstacle == jit::Obstacle::is_update || stage.obstacle == jit::Obstacle::needs_size ||
                         stage.obstacle == jit::Obstacle::saves_memory;
    if (last_awaited == to) return str("It is kept until here, since its reader also needs this launch's own work.");
    if (from < last_awaited && !is_held)
      return str("It is kept until here, since its reader also needs a result of launch ", last_awaited, '.');
    return obstacle_text(stage);
  }

  static std::string obstacle_text(const jit::Stage& stage) {
    return str("The ", kind_name(stage), ' ', trace::ShapeRef(stage.extents), " cannot run any sooner. ",
               words_for(stage.obstacle));
  }

  void explain(int32_t kernel) {
    std::set<std::pair<int32_t, BufferId>> listed;
    // The stage that says most about the kernel has a direct obstacle, and is the largest.
    std::tuple<int32_t, int64_t> best{kNone, -1};
    for (const jit::Strand& strand : schedule_.kernels[kernel].strands) {
      for (const StageId id : strand.stages) {
        const jit::Stage& stage = schedule_.stages[id];
        std::vector<std::pair<int32_t, BufferId>> reads;
        for (const jit::Operand& read : stage.operands) std::ranges::copy(awaited_by(read), std::back_inserter(reads));
        const int32_t last_awaited = reads.empty() ? kNone : std::ranges::max(reads).first;
        for (const auto& [from, buffer] : reads) {
          if (from == kernel || !listed.emplace(from, buffer).second) continue;
          report_.boundaries.push_back({.from = from,
                                        .to = kernel,
                                        .node = recorded_node(buffer),
                                        .buffer = buffer_name(schedule_, buffer),
                                        .bytes = bytes_of(buffer),
                                        .reason = reason_for(stage, from, kernel, last_awaited)});
        }
        const std::tuple rank{last_awaited, typical(trace::numel(stage.extents))};
        if (stage.obstacle == jit::Obstacle::none || rank <= best) continue;
        best = rank;
        report_.kernels[kernel].reason = obstacle_text(stage);
      }
    }
    if (kernel > 0 && report_.kernels[kernel].reason.empty()) report_.kernels[kernel].reason = reason_to_stand_alone();
  }

  std::string reason_to_stand_alone() const {
    return compiled_.options.uses(jit::Pass::horizontal)
               ? "The launch before it only packs the right operands of matmuls, which always goes first."
               : "The pass that runs independent work side by side, `horizontal`, is off.";
  }

  // ---- Memory ----

  void add_memory() {
    std::map<BufferId, Buffer> buffers;
    for (StageId id = 0; id < std::ssize(schedule_.stages); ++id) {
      if (kernel_of_[id] == kNone) continue;
      for (const jit::Operand& operand : schedule_.stages[id].operands) {
        if (operand.buffer == jit::kNone) continue;
        Buffer& buffer = buffers.try_emplace(operand.buffer, Buffer{.first_kernel = kernel_of_[id]}).first->second;
        buffer.first_kernel = std::min(buffer.first_kernel, kernel_of_[id]);
        buffer.last_kernel = std::max(buffer.last_kernel, kernel_of_[id]);
      }
    }
    for (const jit::Reuse& reuse : schedule_.reuses) buffers[reuse.output].reuses = buffer_name(schedule_, reuse.input);

    report_.memory = target_->memory();
    for (auto& [id, buffer] : buffers) {
      const jit::BufferKind kind = schedule_.buffers[id].kind;
      if (kind == jit::BufferKind::scalars || kind == jit::BufferKind::size) continue;
      buffer.name = buffer_name(schedule_, id);
      buffer.node = recorded_node(id);
      buffer.bytes = bytes_of(id);
      buffer.place = kind == jit::BufferKind::input ? Place::input : Place::output;
      if (kind == jit::BufferKind::temporary) {
        buffer.place = Place::own;
        target_->locate(id, buffer);
      }
      report_.memory.buffers.push_back(std::move(buffer));
    }
  }

  const jit::CompiledTrace& compiled_;
  const trace::Graph& simplified_;
  const jit::Schedule& schedule_;
  Report& report_;
  std::unique_ptr<Target> target_;
  std::vector<int64_t> symbols_;    // Their typical values.
  std::vector<int32_t> kernel_of_;  // By stage.
  std::map<std::string, int32_t> listings_;
};

}  // namespace

void describe_plan(const jit::CompiledTrace& compiled, const jit::Workings& workings, Report& report) {
  PlanDescriber(compiled, workings, report).run();
}

}  // namespace weft::inspection
