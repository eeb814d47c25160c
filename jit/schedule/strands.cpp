#include "jit/schedule/strands.hpp"

#include <algorithm>
#include <boost/pending/disjoint_sets.hpp>
#include <map>

#include "jit/schedule/library_kernel.hpp"
#include "jit/schedule/loop_order.hpp"
#include "jit/schedule/reach.hpp"
#include "jit/schedule/updates.hpp"
#include "jit/tuning/cuda.hpp"

namespace weft::jit {
namespace {

// Why a stage that follows another cannot be cut into blocks of rows, if it cannot.
Obstacle obstacle_in_reader(const Stage& stage) {
  switch (stage.kind) {
    case StageKind::loop: break;
    case StageKind::matmul: {
      if (!stage.is_tiled) break;
      const Shape& a = stage.operands[0].access.strides;
      return likely(a[0]) < likely(a[2]) ? Obstacle::sums_over_rows : Obstacle::is_tiled;
    }
    case StageKind::pack: return Obstacle::is_pack;
    case StageKind::library: return stage.kernel->obstacle();
    case StageKind::join: return Obstacle::follows_wide_cat;
  }
  return Obstacle::none;
}

// The same, of the stage that it follows.
Obstacle obstacle_in_writer(const Stage& stage) {
  switch (const Obstacle own = obstacle_in_reader(stage)) {
    case Obstacle::sums_over_rows:
    case Obstacle::is_tiled: return Obstacle::follows_tiles;
    case Obstacle::is_pack: return Obstacle::follows_pack;
    case Obstacle::is_scatter: return Obstacle::follows_scatter;
    case Obstacle::is_selection: return Obstacle::follows_selection;
    case Obstacle::is_for_loop: return Obstacle::follows_for_loop;
    default: return own;
  }
}

bool is_elementwise(const Stage& stage) {
  const auto reduces = [](const Operand& operand) { return operand.role == Role::reduce; };
  return stage.kind == StageKind::loop && std::ranges::none_of(stage.operands, reduces);
}

// Whether each unit of `written` is complete when its stage has run on that unit.
bool is_complete_by_unit(const Stage& stage, const Operand& written) {
  if (written.role != Role::reduce) return true;
  const auto reduction = std::ranges::find(stage.body, &written - stage.operands.data(), &Instruction::port);
  return !reduction_shape(stage, *reduction, 1, 1).is_deferred();
}

// Whether each unit of `read` needs, of all that `writer` writes, only the same unit.
bool follows_by_unit(const Stage& reader, const Operand& read, const Stage& writer, const Size& units,
                     const SizeFacts& facts, bool is_known_complete = false) {
  const std::optional<Reach> wanted = reach_of(reader, read, units, facts);
  const std::optional<Reach> all_wanted = reach_of(reader, read, 1, facts);
  if (!wanted || !all_wanted) return false;
  return std::ranges::all_of(writer.operands, [&](const Operand& written) {
    if (!written.writes() || written.buffer != read.buffer) return true;
    const std::optional<Reach> given = reach_of(writer, written, units, facts);
    const std::optional<Reach> all_given = reach_of(writer, written, 1, facts);
    if (!given || !all_given) return false;
    if (facts.is_below(all_given->high, all_wanted->low) || facts.is_below(all_wanted->high, all_given->low))
      return true;
    return (is_known_complete || is_complete_by_unit(writer, written)) &&
           (units == 1 || are_aligned(*wanted, *given, facts));
  });
}

// The loop as m rows of n columns, if it has that many points in that order.
std::optional<Stage> as_matrix(Stage stage, const Size& m, const Size& n) {
  if (stage.extents == Shape{m * n}) {
    stage.extents = {m, n};
    stage.vector_dim = may_exceed_one(n) ? 1 : 0;
    for (Operand& operand : stage.operands) {
      const Size stride = operand.access.strides[0];
      operand.access.strides = {may_exceed_one(m) ? stride * n : 0, may_exceed_one(n) ? stride : 0};
    }
  }
  return stage.extents == Shape{m, n} ? std::optional(std::move(stage)) : std::nullopt;
}

// Running every stage as early as it can would keep the temporaries of a long program all alive at once. So stages
// are taken in program order, in waves, and a wave ends once enough of its own temporaries have come and gone.
class Waves {
 public:
  explicit Waves(const Schedule& schedule)
      : schedule_(schedule), last_user_(schedule.buffers.size()), first_round_(schedule.buffers.size(), kNone) {
    for (StageId id = 0; id < std::ssize(schedule.stages); ++id) {
      for (const Operand& operand : schedule.stages[id].operands) {
        if (is_temporary(operand)) last_user_[operand.buffer] = id;
      }
    }
  }

  int32_t first_round() const { return start_; }

  void note(StageId id, int32_t round) {
    end_ = std::max(end_, round + 1);
    for (const Operand& operand : schedule_.stages[id].operands) {
      if (!is_temporary(operand)) continue;
      int32_t& born = first_round_[operand.buffer];
      if (born == kNone) born = round;
      if (last_user_[operand.buffer] != id) continue;
      last_user_[operand.buffer] = kNone;
      // One that lives within a single round takes only scratch.
      if (born >= start_ && born != round)
        spent_bytes_ += std::min(likely(schedule_.buffers[operand.buffer].bytes),
                                 schedule_.target.fusion.most_bytes_side_by_side + 1);
      ++spent_buffers_;
    }
    if (spent_bytes_ <= schedule_.target.fusion.most_bytes_side_by_side ||
        spent_buffers_ < schedule_.target.fusion.few_buffers_in_wave)
      return;
    start_ = end_;
    spent_bytes_ = spent_buffers_ = 0;
  }

 private:
  bool is_temporary(const Operand& operand) const {
    return operand.buffer != kNone && schedule_.buffers[operand.buffer].kind == BufferKind::temporary;
  }

  const Schedule& schedule_;
  std::vector<StageId> last_user_;  // These two are by buffer.
  std::vector<int32_t> first_round_;
  int32_t start_ = 0, end_ = 0;
  int64_t spent_bytes_ = 0, spent_buffers_ = 0;
};

// The work of a chain of loops on a GPU, at likely sizes.
class ChainLoad {
 public:
  ChainLoad() = default;
  explicit ChainLoad(const Stage& loop)
      : most_points_(static_cast<double>(likely(trace::numel(loop.extents)))),
        serial_cost_(most_points_ + tuning::kPointsWorthABarrier),
        has_total_(std::ranges::any_of(loop.operands, [](const Operand& operand) {
          return operand.role == Role::reduce && is_number(operand.access.strides[0], 0);
        })) {}

  void add(const ChainLoad& other) {
    most_points_ = std::max(most_points_, other.most_points_);
    serial_cost_ += other.serial_cost_;
    has_total_ = has_total_ || other.has_total_;
  }

  // Some loop reduces over its first dim.
  bool has_total() const { return has_total_; }
  // One block would do it in about the time that the launches it saves would take.
  bool suits_one_block() const { return serial_cost_ <= tuning::kMostSerialCost; }
  // The rows are short, or are enough to fill a device.
  bool suits_blocks_of_rows(int64_t units) const {
    return units >= tuning::kUnitsThatFill || most_points_ <= tuning::kMostPointsInUnit * static_cast<double>(units);
  }

 private:
  double most_points_ = 0;
  double serial_cost_ = 0;
  bool has_total_ = false;
};

// A stage runs in the round after its last writer's, or in that same round if it can join the writer's strand. It
// always runs after the rounds that compute its sizes. Each round is a kernel.
class KernelFormer {
 public:
  KernelFormer(Schedule& schedule, const SizeFacts& facts)
      : schedule_(schedule),
        stages_(schedule.stages),
        facts_(facts),
        target_(schedule.target),
        round_(stages_.size()),
        units_(stages_.size()),
        is_tiled_(stages_.size()),
        loads_(target_.is_cuda() ? stages_.size() : 0),
        strands_(stages_.size()) {}

  void run() {
    const std::vector<bool> is_update =
        target_.uses(Pass::in_place) ? plan_updates(schedule_) : std::vector<bool>(stages_.size());
    Waves waves(schedule_);
    for (StageId id = 0; id < std::ssize(stages_); ++id) {
      units_[id] = stages_[id].extents[0];
      is_tiled_[id] = stages_[id].is_tiled;
      if (target_.is_cuda()) loads_[id] = ChainLoad(stages_[id]);
      round_[id] = is_update[id] ? kLastRound : place(id, waves.first_round());
      if (is_update[id]) {
        stages_[id].obstacle = Obstacle::is_update;
      } else {
        waves.note(id, round_[id]);
      }
      note_sources(id);
    }

    std::map<int32_t, std::map<StageId, Strand>> rounds;
    for (StageId id = 0; id < std::ssize(stages_); ++id) {
      if (stages_[id].kind == StageKind::join) continue;
      const StageId root = strand_of(id);
      Strand& strand = rounds[round_[id]][root];
      strand.stages.push_back(id);
      strand.units = units_[root];
      if (stages_[id].is_tiled) strand.columns = stages_[id].extents[1];
    }
    for (auto& [round, strands] : rounds) {
      bool starts_kernel = true;
      for (auto& [root, strand] : strands) {
        const Stage& first = stages_[strand.stages.front()];
        const bool runs_alone = first.kernel && first.kernel->runs_alone();
        if (starts_kernel || runs_alone) schedule_.kernels.emplace_back();
        schedule_.kernels.back().strands.push_back(std::move(strand));
        schedule_.kernels.back().may_overwrite_inputs = round == kLastRound;
        starts_kernel = runs_alone || !target_.uses(Pass::horizontal);
      }
    }
  }

 private:
  static constexpr int32_t kLastRound = INT32_MAX;

  StageId strand_of(StageId id) { return static_cast<StageId>(strands_.find_set(id)); }

  template <class Test>
  bool all_writers_in_round(const Stage& stage, int32_t round, const Test& test) const {
    return std::ranges::all_of(stage.operands, [&](const Operand& read) {
      return std::ranges::all_of(read.writers,
                                 [&](StageId writer) { return round_[writer] != round || test(read, writer); });
    });
  }

  void note_sources(StageId id) {
    for (const Operand& operand : stages_[id].operands) {
      if (!operand.writes() || !schedule_.buffers[operand.buffer].is_source) continue;
      int32_t& last = last_round_of_source_[operand.buffer];
      last = std::max(last, round_[id]);
    }
  }

  int32_t place(StageId id, int32_t first_round) {
    const Stage& stage = stages_[id];
    int32_t latest = -1;
    for (const Operand& operand : stage.operands) {
      for (const StageId writer : operand.writers) latest = std::max(latest, round_[writer]);
    }
    // A wave's first round is for packing weights alone, so that it never parts a product from what feeds it.
    const int32_t in_wave = first_round + (stage.kind == StageKind::pack ? 0 : 1);
    int32_t sized = 0;
    for (const BufferId source : stage.size_sources) sized = std::max(sized, last_round_of_source_.at(source) + 1);
    if (stage.kind == StageKind::join) return latest;

    const int32_t earliest = std::max(in_wave, sized);
    Obstacle obstacle = Obstacle::chaining_is_off;
    if (sized > latest && sized >= in_wave && sized > 0) {
      obstacle = Obstacle::needs_size;
    } else if (in_wave > latest) {
      obstacle = obstacle_before_wave(stage, latest, first_round);
    } else if (target_.uses(Pass::chain) && target_.is_cuda()) {
      obstacle = join_thread_block(id, latest);
    } else if (target_.uses(Pass::chain)) {
      obstacle = join_rows(id, latest);
      if (obstacle != Obstacle::none && join_tiles(id, latest)) obstacle = Obstacle::none;
    }
    stages_[id].obstacle = obstacle;
    return latest >= earliest && obstacle == Obstacle::none ? latest : std::max(latest + 1, earliest);
  }

  static Obstacle obstacle_before_wave(const Stage& stage, int32_t latest, int32_t first_round) {
    if (latest == first_round && stage.b_is_packed) return Obstacle::follows_pack;
    return first_round > 0 ? Obstacle::saves_memory : Obstacle::none;
  }

  void join_writers(StageId id, int32_t round) {
    all_writers_in_round(stages_[id], round, [&](const Operand&, StageId writer) {
      strands_.union_set(id, writer);
      return true;
    });
  }

  Obstacle join_rows(StageId id, int32_t round) {
    const Stage& stage = stages_[id];
    Size units = stage.extents[0];
    int64_t most_units = likely(units);
    Obstacle obstacle = obstacle_in_reader(stage);
    bool meets_library = stage.kind == StageKind::library;
    const auto has_rows = [&](const Operand& /*read*/, StageId writer) {
      meets_library = meets_library || stages_[writer].kind == StageKind::library;
      const StageId strand = strand_of(writer);
      units = common_divisor(units, units_[strand]);
      most_units = std::max(most_units, likely(units_[strand]));
      obstacle = is_tiled_[strand] ? Obstacle::follows_tiles : obstacle_in_writer(stages_[writer]);
      return obstacle == Obstacle::none;
    };
    if (obstacle != Obstacle::none || !all_writers_in_round(stage, round, has_rows)) return obstacle;

    const auto reads_no_total = [&](const Operand& read, StageId writer) {
      return std::ranges::all_of(stages_[writer].operands, [&](const Operand& written) {
        return written.buffer != read.buffer || is_complete_by_unit(stages_[writer], written);
      });
    };
    const auto total_or = [&](Obstacle other) {
      return all_writers_in_round(stage, round, reads_no_total) ? other : Obstacle::follows_total;
    };
    if (likely(units) < std::min(most_units, std::max<int64_t>(target_.fusion.fewest_rows, target_.options.threads)))
      return total_or(meets_library ? Obstacle::needs_whole_lines : Obstacle::too_few_rows);
    const auto follows = [&](const Operand& read, StageId writer) {
      return follows_by_unit(stage, read, stages_[writer], units, facts_);
    };
    if (!all_writers_in_round(stage, round, follows)) return total_or(Obstacle::reads_other_rows);

    join_writers(id, round);
    units_[strand_of(id)] = units;
    return Obstacle::none;
  }

  // On a GPU only the threads of one block can wait for each other. So loops are chained if a block can take whole rows
  // through them, or if they are so small that one block can do it all.
  Obstacle join_thread_block(StageId id, int32_t round) {
    const Stage& stage = stages_[id];
    if (stage.kind != StageKind::loop) return Obstacle::is_own_launch;
    Size units = stage.extents[0];
    ChainLoad load = loads_[id];
    SmallVector<StageId, 4> joined;
    Obstacle obstacle = Obstacle::none;
    const auto add_strand = [&](const Operand& /*read*/, StageId writer) {
      if (stages_[writer].kind != StageKind::loop) {
        obstacle = stages_[writer].kind == StageKind::join ? Obstacle::follows_wide_cat : Obstacle::follows_own_launch;
      } else if (const StageId strand = strand_of(writer); std::ranges::count(joined, strand) == 0) {
        joined.push_back(strand);
        units = common_divisor(units, units_[strand]);
        load.add(loads_[strand]);
      }
      return obstacle == Obstacle::none;
    };
    if (!all_writers_in_round(stage, round, add_strand)) return obstacle;

    const auto follows = [&](const Operand& read, StageId writer) {
      return follows_by_unit(stage, read, stages_[writer], units, facts_, true);
    };
    if (load.has_total()) {
      obstacle = loads_[id].has_total() ? Obstacle::is_total : Obstacle::follows_total;
    } else if (!load.suits_blocks_of_rows(likely(units))) {
      obstacle = Obstacle::too_few_rows;
    } else if (!all_writers_in_round(stage, round, follows)) {
      obstacle = Obstacle::reads_other_rows;
    }
    if (obstacle != Obstacle::none) {
      if (!load.suits_one_block()) return obstacle;
      units = 1;
    }
    join_writers(id, round);
    units_[strand_of(id)] = units;
    loads_[strand_of(id)] = load;
    return Obstacle::none;
  }

  // An elementwise loop over the results of tiled products, all of one shape, becomes their epilogue.
  bool join_tiles(StageId id, int32_t round) {
    StageId member = kNone;
    const auto has_same_tiles = [&](const Operand& /*read*/, StageId writer) {
      if (member == kNone) member = writer;
      return is_tiled_[strand_of(writer)] &&
             std::equal(stages_[writer].extents.begin(), stages_[writer].extents.begin() + 2,
                        stages_[member].extents.begin());
    };
    if (!is_elementwise(stages_[id]) || !all_writers_in_round(stages_[id], round, has_same_tiles)) return false;
    const Shape& extents = stages_[member].extents;
    std::optional<Stage> epilogue = as_matrix(stages_[id], extents[0], extents[1]);
    const auto follows = [&](const Operand& read, StageId writer) {
      return std::ranges::all_of(stages_[writer].operands, [&](const Operand& written) {
        return !written.writes() || written.buffer != read.buffer || touches_same_elements(read, written, 2);
      });
    };
    if (!epilogue || !all_writers_in_round(*epilogue, round, follows)) return false;

    stages_[id] = std::move(*epilogue);
    join_writers(id, round);
    units_[strand_of(id)] = extents[0];
    is_tiled_[strand_of(id)] = true;
    return true;
  }

  Schedule& schedule_;
  std::vector<Stage>& stages_;
  const SizeFacts& facts_;
  const Target& target_;
  std::vector<int32_t> round_;
  std::map<BufferId, int32_t> last_round_of_source_;
  std::vector<Size> units_;  // These three are by a strand's root.
  std::vector<bool> is_tiled_;
  std::vector<ChainLoad> loads_;
  boost::disjoint_sets_with_storage<> strands_;
};

}  // namespace

void form_kernels(Schedule& schedule, const SizeFacts& facts) { KernelFormer(schedule, facts).run(); }

}  // namespace weft::jit
