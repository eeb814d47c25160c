#include "runtime/inspection/describe_plan.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "jit/plan/memory_plan.hpp"
#include "jit/x86/matmul_compiler.hpp"
#include "runtime/evaluation/settings.hpp"
#include "runtime/inspection/words.hpp"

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
        kernel_of_(schedule_.stages.size(), kNone) {
    jit::Plan plan = compiled.plan;
    plan.schedule = workings.schedule;
    for (const jit::SymbolSource& symbol : schedule_.symbols) symbols_.push_back(symbol.typical);
    symbols_.resize(plan.symbol_count);
    for (const jit::Phase& phase : plan.phases) {
      lay_out(plan, phase, symbols_, layouts_.emplace_back());
      phase_of_.resize(phase.end_launch, layouts_.size() - 1);
    }
  }

  void run() {
    const jit::Options& options = compiled_.plan.options;
    report_.target = str(runtime::isa_name(options.isa), ", ", counted(options.threads, "thread"));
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
    const size_t phase = phase_of_[id];
    Kernel kernel{.threads = layouts_[phase].launches[id - compiled_.plan.phases[phase].first_launch].threads,
                  .bytes_read = work.bytes_read,
                  .bytes_written = work.bytes_written,
                  .flops = work.flops};
    const std::vector<jit::Strand>& strands = schedule_.kernels[id].strands;
    for (int32_t strand = 0; strand < std::ssize(strands); ++strand) {
      // A stage's own loop comes after any that clears its results.
      std::map<StageId, const jit::RunnableLoop*> loops;
      for (const jit::Call& call : compiled_.plan.launches[id].strands[strand].calls) {
        if (const auto* const loop = std::get_if<jit::LoopCall>(&call)) loops[loop->stage] = loop->loop.get();
      }
      for (const StageId stage_id : strands[strand].stages) {
        const jit::Stage& stage = schedule_.stages[stage_id];
        kernel_of_[stage_id] = id;
        kernel.stages.push_back(
            {.kind = std::string(kind_name(stage)),
             .extents = str(trace::ShapeRef(stage.extents)),
             .ops = ops_of(stage),
             .strand = strand,
             .listing = loops.contains(stage_id) ? listing_of(*loops[stage_id]) : listing_of(stage)});
        for (const trace::NodeId node : stage.nodes) note_kernel(report_.simplified.nodes[node], id);
      }
    }
    report_.kernels.push_back(std::move(kernel));
  }

  static void note_kernel(Node& node, int32_t kernel) {
    if (node.kind == Kind::number || node.kind == Kind::input) return;
    if (node.kernels.empty() || node.kernels.back() != kernel) node.kernels.push_back(kernel);
  }

  int32_t listing_of(const jit::RunnableLoop& loop) {
    const auto [known, is_new] = listings_.try_emplace(to_text(loop.loop()), report_.listings.size());
    if (is_new) {
      const bool is_compiled = loop.isa() != kernels::Isa::portable;
      report_.listings.push_back({.title = is_compiled ? "loop" : "interpreted loop",
                                  .ir = known->first,
                                  .code = is_compiled ? jit::x86::loop_assembly(loop.loop(), loop.isa()) : ""});
    }
    return known->second;
  }

  int32_t listing_of(const jit::Stage& stage) {
    const kernels::Isa isa = compiled_.plan.options.isa;
    const ScalarType dtype = stage.operands.back().dtype;
    if (stage.kind != jit::StageKind::matmul || isa == kernels::Isa::portable || !isFloatingType(dtype)) return kNone;
    const auto [known, is_new] =
        listings_.try_emplace(str("register tile of ", dtype_name(dtype), " products"), report_.listings.size());
    if (is_new) report_.listings.push_back({.title = known->first, .code = jit::x86::tile_assembly(dtype, isa)});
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
    if (last_awaited == to) return str("It is kept until here, since its reader also needs this kernel's own work.");
    if (from < last_awaited && !is_held)
      return str("It is kept until here, since its reader also needs a result of kernel ", last_awaited, '.');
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
    return compiled_.plan.options.uses(jit::Pass::horizontal)
               ? "The kernel before it only packs the products' right factors, which always goes first."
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

    jit::Plan memory;
    const auto inputs = static_cast<int32_t>(simplified_.input_expires.size());
    const std::vector<jit::Anchor> starts = plan_memory(schedule_, jit::SizeFacts(simplified_), inputs, memory);
    for (auto& [id, buffer] : buffers) {
      const jit::BufferKind kind = schedule_.buffers[id].kind;
      if (kind == jit::BufferKind::scalars || kind == jit::BufferKind::size) continue;
      buffer.name = buffer_name(schedule_, id);
      buffer.node = recorded_node(id);
      buffer.place = place_of(kind, starts[id]);
      buffer.bytes = buffer.place == Place::scratch ? block_bytes(buffer.first_kernel, starts[id].place) : bytes_of(id);
      buffer.offset = layouts_[phase_of_[buffer.first_kernel]].offsets[starts[id].place];
      report_.memory.buffers.push_back(std::move(buffer));
    }
    for (const jit::Layout& layout : layouts_) {
      report_.memory.arena_bytes = std::max(report_.memory.arena_bytes, layout.arena_bytes);
      report_.memory.scratch_bytes = std::max(report_.memory.scratch_bytes, layout.scratch_bytes);
    }
  }

  static Place place_of(jit::BufferKind kind, const jit::Anchor& start) {
    if (kind == jit::BufferKind::input) return Place::input;
    if (kind == jit::BufferKind::output) return Place::output;
    if (start.base == jit::kScratchBase) return Place::scratch;
    return start.base == jit::kArenaBase ? Place::arena : Place::own;
  }

  int64_t block_bytes(int32_t kernel, jit::PlaceId place) const {
    for (const jit::StrandProgram& strand : compiled_.plan.launches[kernel].strands) {
      const auto event = std::ranges::find(strand.scratch, place, &jit::MemoryEvent::place);
      if (event != strand.scratch.end()) return value_at(event->bytes, symbols_);
    }
    return 0;
  }

  const jit::CompiledTrace& compiled_;
  const trace::Graph& simplified_;
  const jit::Schedule& schedule_;
  Report& report_;
  std::vector<int64_t> symbols_;      // Their typical values.
  std::vector<jit::Layout> layouts_;  // By phase, for those values.
  std::vector<size_t> phase_of_;      // By kernel.
  std::vector<int32_t> kernel_of_;    // By stage.
  std::map<std::string, int32_t> listings_;
};

}  // namespace

void describe_plan(const jit::CompiledTrace& compiled, const jit::Workings& workings, Report& report) {
  PlanDescriber(compiled, workings, report).run();
}

}  // namespace weft::inspection
