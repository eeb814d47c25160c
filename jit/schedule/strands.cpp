#include "jit/schedule/strands.hpp"

#include <algorithm>
#include <boost/pending/disjoint_sets.hpp>
#include <map>
#include <numeric>

#include "jit/schedule/loop_order.hpp"
#include "jit/schedule/updates.hpp"
#include "jit/schedule/window.hpp"

namespace weft::jit {
namespace {

bool is_cut_by_rows(const Stage& stage) {
  if (stage.kind == StageKind::routine) return !is_scatter(stage.routine);
  return stage.kind == StageKind::loop || (stage.kind == StageKind::matmul && !stage.is_tiled);
}

bool is_elementwise(const Stage& stage) {
  const auto reduces = [](const Operand& operand) { return operand.role == Role::reduce; };
  return stage.kind == StageKind::loop && std::ranges::none_of(stage.operands, reduces);
}

// Whether each unit of `written` is complete when its stage has run on that unit.
bool is_complete_by_unit(const Stage& stage, const Operand& written) {
  if (written.role != Role::reduce) return true;
  const auto reduction = std::ranges::find(stage.body, &written - stage.operands.data(), &Instruction::port);
  return !reduction_shape(stage, *reduction, 1).is_deferred();
}

// Whether each unit of `read` needs, of all that `writer` writes, only the same unit.
bool follows_by_unit(const Stage& reader, const Operand& read, const Stage& writer, int64_t units) {
  const std::optional<Window> wanted = window_of(reader, read, units);
  const std::optional<Window> all_wanted = window_of(reader, read, 1);
  if (!wanted || !all_wanted) return false;
  return std::ranges::all_of(writer.operands, [&](const Operand& written) {
    if (!written.writes() || written.buffer != read.buffer) return true;
    const Window all_written = window_of(writer, written, 1).value();
    if (all_written.high < all_wanted->low || all_wanted->high < all_written.low) return true;
    return is_complete_by_unit(writer, written) &&
           (units == 1 || are_aligned(*wanted, window_of(writer, written, units).value()));
  });
}

// The loop as m rows of n columns, if it has that many points in that order.
std::optional<Stage> as_matrix(Stage stage, int64_t m, int64_t n) {
  if (stage.extents == Shape{m * n}) {
    stage.extents = {m, n};
    stage.vector_dim = n > 1 ? 1 : 0;
    for (Operand& operand : stage.operands) {
      const int64_t stride = operand.access.strides[0];
      operand.access.strides = {m > 1 ? stride * n : 0, n > 1 ? stride : 0};
    }
  }
  return stage.extents == Shape{m, n} ? std::optional(std::move(stage)) : std::nullopt;
}

// Running every stage as early as it can would keep the temporaries of a long program all alive at once. So stages
// are taken in program order, in waves, and a wave ends once enough of its own temporaries have come and gone.
class Waves {
 public:
  explicit Waves(const Schedule& schedule)
      : schedule_(schedule), last_user_(schedule.buffers.size()), first_phase_(schedule.buffers.size(), kNone) {
    for (StageId id = 0; id < std::ssize(schedule.stages); ++id) {
      for (const Operand& operand : schedule.stages[id].operands) {
        if (is_temporary(operand)) last_user_[operand.buffer] = id;
      }
    }
  }

  int32_t first_phase() const { return start_; }

  void note(StageId id, int32_t phase) {
    end_ = std::max(end_, phase + 1);
    for (const Operand& operand : schedule_.stages[id].operands) {
      if (!is_temporary(operand)) continue;
      int32_t& born = first_phase_[operand.buffer];
      if (born == kNone) born = phase;
      if (last_user_[operand.buffer] != id) continue;
      last_user_[operand.buffer] = kNone;
      // One that lives within a single phase takes only scratch.
      if (born >= start_ && born != phase) spent_bytes_ += schedule_.buffers[operand.buffer].bytes;
      ++spent_buffers_;
    }
    constexpr int kFewBuffers = 8;
    if (spent_bytes_ <= kMostBytesSideBySide || spent_buffers_ < kFewBuffers) return;
    start_ = end_;
    spent_bytes_ = spent_buffers_ = 0;
  }

 private:
  bool is_temporary(const Operand& operand) const {
    return operand.buffer != kNone && schedule_.buffers[operand.buffer].kind == BufferKind::temporary;
  }

  const Schedule& schedule_;
  std::vector<StageId> last_user_;  // These two are by buffer.
  std::vector<int32_t> first_phase_;
  int32_t start_ = 0, end_ = 0;
  int64_t spent_bytes_ = 0, spent_buffers_ = 0;
};

// A stage runs in the phase after its last writer's, or in that same phase if it can join the writer's strand.
class KernelFormer {
 public:
  KernelFormer(Schedule& schedule, const Options& options)
      : schedule_(schedule),
        stages_(schedule.stages),
        options_(options),
        phase_(stages_.size()),
        units_(stages_.size()),
        is_tiled_(stages_.size()),
        strands_(stages_.size()) {}

  void run() {
    const std::vector<bool> is_update =
        options_.uses(Pass::in_place) ? plan_updates(schedule_) : std::vector<bool>(stages_.size());
    Waves waves(schedule_);
    for (StageId id = 0; id < std::ssize(stages_); ++id) {
      units_[id] = stages_[id].extents[0];
      is_tiled_[id] = stages_[id].is_tiled;
      phase_[id] = is_update[id] ? kLastPhase : place(id, waves.first_phase());
      if (!is_update[id]) waves.note(id, phase_[id]);
    }

    std::map<int32_t, std::map<StageId, Strand>> phases;
    for (StageId id = 0; id < std::ssize(stages_); ++id) {
      if (stages_[id].kind == StageKind::join) continue;
      const StageId root = strand_of(id);
      Strand& strand = phases[phase_[id]][root];
      strand.stages.push_back(id);
      strand.units = units_[root];
    }
    for (auto& [phase, strands] : phases) {
      bool starts_kernel = true;
      for (auto& [root, strand] : strands) {
        if (starts_kernel) schedule_.kernels.emplace_back();
        schedule_.kernels.back().strands.push_back(std::move(strand));
        schedule_.kernels.back().waits_for_checks = phase == kLastPhase;
        starts_kernel = !options_.uses(Pass::horizontal);
      }
    }
  }

 private:
  static constexpr int32_t kLastPhase = INT32_MAX;

  StageId strand_of(StageId id) { return static_cast<StageId>(strands_.find_set(id)); }

  template <class Test>
  bool all_writers_in_phase(const Stage& stage, int32_t phase, const Test& test) const {
    return std::ranges::all_of(stage.operands, [&](const Operand& read) {
      return std::ranges::all_of(read.writers,
                                 [&](StageId writer) { return phase_[writer] != phase || test(read, writer); });
    });
  }

  int32_t place(StageId id, int32_t first_phase) {
    const Stage& stage = stages_[id];
    int32_t latest = -1;
    for (const Operand& operand : stage.operands) {
      for (const StageId writer : operand.writers) latest = std::max(latest, phase_[writer]);
    }
    // A wave's first phase is for packing weights alone, so that it never parts a product from what feeds it.
    const int32_t earliest = first_phase + (stage.kind == StageKind::pack ? 0 : 1);
    const bool is_chained =
        latest >= earliest && options_.uses(Pass::chain) && (join_rows(id, latest) || join_tiles(id, latest));
    return is_chained || stage.kind == StageKind::join ? latest : std::max(latest + 1, earliest);
  }

  void join_writers(StageId id, int32_t phase) {
    all_writers_in_phase(stages_[id], phase, [&](const Operand&, StageId writer) {
      strands_.union_set(id, writer);
      return true;
    });
  }

  bool join_rows(StageId id, int32_t phase) {
    const Stage& stage = stages_[id];
    int64_t units = stage.extents[0];
    int64_t most_units = units;
    const bool all_have_rows =
        is_cut_by_rows(stage) && all_writers_in_phase(stage, phase, [&](const Operand&, StageId writer) {
          const StageId strand = strand_of(writer);
          units = std::gcd(units, units_[strand]);
          most_units = std::max(most_units, units_[strand]);
          return is_cut_by_rows(stages_[writer]) && !is_tiled_[strand];
        });
    // Chaining must not leave too few units to share among threads, or to fit in cache.
    constexpr int64_t kFewUnits = 4;
    if (!all_have_rows || units < std::min(most_units, std::max<int64_t>(kFewUnits, options_.threads))) return false;
    const auto follows = [&](const Operand& read, StageId writer) {
      return follows_by_unit(stage, read, stages_[writer], units);
    };
    if (!all_writers_in_phase(stage, phase, follows)) return false;

    join_writers(id, phase);
    units_[strand_of(id)] = units;
    return true;
  }

  // An elementwise loop over the results of tiled products, all of one shape, becomes their epilogue.
  bool join_tiles(StageId id, int32_t phase) {
    StageId member = kNone;
    const auto has_same_tiles = [&](const Operand& /*read*/, StageId writer) {
      if (member == kNone) member = writer;
      return is_tiled_[strand_of(writer)] &&
             std::equal(stages_[writer].extents.begin(), stages_[writer].extents.begin() + 2,
                        stages_[member].extents.begin());
    };
    if (!is_elementwise(stages_[id]) || !all_writers_in_phase(stages_[id], phase, has_same_tiles)) return false;
    const Shape& extents = stages_[member].extents;
    std::optional<Stage> epilogue = as_matrix(stages_[id], extents[0], extents[1]);
    const auto follows = [&](const Operand& read, StageId writer) {
      return std::ranges::all_of(stages_[writer].operands, [&](const Operand& written) {
        return !written.writes() || written.buffer != read.buffer || touches_same_elements(read, written, 2);
      });
    };
    if (!epilogue || !all_writers_in_phase(*epilogue, phase, follows)) return false;

    stages_[id] = std::move(*epilogue);
    join_writers(id, phase);
    units_[strand_of(id)] = extents[0];
    is_tiled_[strand_of(id)] = true;
    return true;
  }

  Schedule& schedule_;
  std::vector<Stage>& stages_;
  const Options& options_;
  std::vector<int32_t> phase_;
  std::vector<int64_t> units_;  // These two are by a strand's root.
  std::vector<bool> is_tiled_;
  boost::disjoint_sets_with_storage<> strands_;
};

}  // namespace

void form_kernels(Schedule& schedule, const Options& options) { KernelFormer(schedule, options).run(); }

}  // namespace weft::jit
