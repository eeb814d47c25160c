#include "inspect/dump/describe_plan.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "inspect/dump/target.hpp"

namespace weft::inspection {
namespace {

using jit::BufferId;
using jit::KernelId;

class PlanDescriber {
 public:
  PlanDescriber(const jit::CompiledTrace& compiled, const jit::Intermediates& intermediates, Report& report)
      : compiled_(compiled),
        simplified_(intermediates.simplified),
        schedule_(*intermediates.schedule),
        report_(report),
        target_(compiled.cuda ? cuda_target(compiled) : cpu_target(compiled, intermediates)),
        launch_of_(schedule_.kernels.size(), kNone) {
    for (const jit::SymbolSource& symbol : schedule_.symbols) symbols_.push_back(symbol.hint);
  }

  void run() {
    report_.target = target_->name();
    report_.schedule = to_text(schedule_);
    for (int32_t launch = 0; launch < std::ssize(schedule_.launches); ++launch) add_launch(launch);
    for (int32_t launch = 0; launch < std::ssize(schedule_.launches); ++launch) explain(launch);
    add_memory();
  }

 private:
  int32_t recorded_node(BufferId buffer) const {
    const trace::NodeId node = schedule_.buffers[buffer].node;
    return node == jit::kNone ? kNone : simplified_[node].origin;
  }

  int64_t bytes_of(BufferId buffer) const { return value_at(schedule_.buffers[buffer].bytes, symbols_); }

  // ---- Launches ----

  void add_launch(int32_t id) {
    const jit::Work work = compiled_.meter->estimated_work(id);
    Launch launch{.threads = target_->threads(id),
                  .bytes_read = work.bytes_read,
                  .bytes_written = work.bytes_written,
                  .flops = work.flops};
    const std::vector<jit::FusionGroup>& groups = schedule_.launches[id].groups;
    for (int32_t group = 0; group < std::ssize(groups); ++group) {
      for (const KernelId kernel_id : groups[group].kernels) {
        const jit::Kernel& kernel = schedule_.kernels[kernel_id];
        launch_of_[kernel_id] = id;
        launch.kernels.push_back({.kind = std::string(kind_name(kernel)),
                                  .extents = str(trace::ShapeRef(kernel.extents)),
                                  .ops = ops_of(kernel),
                                  .group = group,
                                  .listing = listing_of(kernel_id)});
        for (const trace::NodeId node : kernel.nodes) note_launch(report_.simplified.nodes[node], id);
      }
    }
    report_.launches.push_back(std::move(launch));
  }

  static void note_launch(Node& node, int32_t launch) {
    if (node.kind == Kind::number || node.kind == Kind::input) return;
    if (node.launches.empty() || node.launches.back() != launch) node.launches.push_back(launch);
  }

  int32_t listing_of(KernelId kernel) {
    std::string key = target_->listing_key(kernel);
    if (key.empty()) return kNone;
    const auto [known, is_new] = listings_.try_emplace(std::move(key), report_.listings.size());
    if (is_new) report_.listings.push_back(target_->listing(kernel));
    return known->second;
  }

  // ---- Boundaries ----

  // The launches that an operand waits for, each with the buffer that it fills: the operand's own, or one that holds
  // sizes. A join kernel does no work, so its own writers are followed instead.
  std::set<std::pair<int32_t, BufferId>> awaited_by(const jit::Operand& read) const {
    std::set<std::pair<int32_t, BufferId>> awaited;
    std::vector<KernelId> writers(read.writers.begin(), read.writers.end());
    while (!writers.empty()) {
      const KernelId id = writers.back();
      const jit::Kernel& writer = schedule_.kernels[id];
      writers.pop_back();
      if (writer.kind == jit::KernelKind::join) {
        writers.insert(writers.end(), writer.operands[0].writers.begin(), writer.operands[0].writers.end());
        continue;
      }
      for (const jit::Operand& write : writer.operands) {
        if (write.writes() && (write.buffer == read.buffer || holds_sizes(write.buffer))) {
          awaited.emplace(launch_of_[id], write.buffer);
        }
      }
    }
    return awaited;
  }

  bool holds_sizes(BufferId buffer) const {
    return std::ranges::find(schedule_.symbols, buffer, &jit::SymbolSource::buffer) != schedule_.symbols.end();
  }

  // Why `kernel`, which is in launch `to`, could not be in launch `from`, and so reads that launch's result from
  // memory.
  std::string reason_for(const jit::Kernel& kernel, int32_t from, int32_t to, int32_t last_awaited) const {
    const bool is_held = kernel.blocker == jit::FusionBlocker::is_update ||
                         kernel.blocker == jit::FusionBlocker::needs_size ||
                         kernel.blocker == jit::FusionBlocker::saves_memory;
    if (last_awaited == to) return str("It is kept until here, since its reader also needs this launch's own work.");
    if (from < last_awaited && !is_held)
      return str("It is kept until here, since its reader also needs a result of launch ", last_awaited, '.');
    return blocker_text(kernel);
  }

  static std::string blocker_text(const jit::Kernel& kernel) {
    return str("The ", kind_name(kernel), ' ', trace::ShapeRef(kernel.extents), " cannot run any sooner. ",
               words_for(kernel.blocker));
  }

  void explain(int32_t launch) {
    std::set<std::pair<int32_t, BufferId>> reported;
    // The launch's reason is the fusion blocker of the kernel that waits for the latest launch. The largest wins a tie.
    std::tuple<int32_t, int64_t> best{kNone, -1};
    for (const jit::FusionGroup& group : schedule_.launches[launch].groups) {
      for (const KernelId id : group.kernels) {
        const jit::Kernel& kernel = schedule_.kernels[id];
        std::vector<std::pair<int32_t, BufferId>> reads;
        for (const jit::Operand& read : kernel.operands) std::ranges::copy(awaited_by(read), std::back_inserter(reads));
        const int32_t last_awaited = reads.empty() ? kNone : std::ranges::max(reads).first;
        for (const auto& [from, buffer] : reads) {
          if (from == launch || !reported.emplace(from, buffer).second) continue;
          report_.boundaries.push_back({.from = from,
                                        .to = launch,
                                        .node = recorded_node(buffer),
                                        .buffer = buffer_name(schedule_, buffer),
                                        .bytes = bytes_of(buffer),
                                        .reason = reason_for(kernel, from, launch, last_awaited)});
        }
        const std::tuple rank{last_awaited, size_hint(trace::numel(kernel.extents))};
        if (kernel.blocker == jit::FusionBlocker::none || rank <= best) continue;
        best = rank;
        report_.launches[launch].reason = blocker_text(kernel);
      }
    }
    if (launch > 0 && report_.launches[launch].reason.empty())
      report_.launches[launch].reason = reason_to_stand_alone();
  }

  std::string reason_to_stand_alone() const {
    return compiled_.options.uses(jit::Pass::horizontal)
               ? "The launch before it only packs the right operands of matmuls, which always goes first."
               : "The pass that runs independent work side by side, `horizontal`, is off.";
  }

  // ---- Memory ----

  void add_memory() {
    std::map<BufferId, Buffer> buffers;
    for (KernelId id = 0; id < std::ssize(schedule_.kernels); ++id) {
      if (launch_of_[id] == kNone) continue;
      for (const jit::Operand& operand : schedule_.kernels[id].operands) {
        if (operand.buffer == jit::kNone) continue;
        Buffer& buffer = buffers.try_emplace(operand.buffer, Buffer{.first_launch = launch_of_[id]}).first->second;
        buffer.first_launch = std::min(buffer.first_launch, launch_of_[id]);
        buffer.last_launch = std::max(buffer.last_launch, launch_of_[id]);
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
  std::vector<int64_t> symbols_;    // Their size hints.
  std::vector<int32_t> launch_of_;  // By kernel.
  std::map<std::string, int32_t> listings_;
};

}  // namespace

void describe_plan(const jit::CompiledTrace& compiled, const jit::Intermediates& intermediates, Report& report) {
  PlanDescriber(compiled, intermediates, report).run();
}

}  // namespace weft::inspection
