#include "jit/schedule/passes.hpp"

#include <algorithm>
#include <boost/pending/disjoint_sets.hpp>
#include <map>
#include <ranges>
#include <tuple>

#include "jit/schedule/footprint.hpp"
#include "jit/schedule/launch_segments.hpp"
#include "jit/schedule/library_kernel.hpp"
#include "jit/schedule/loop_order.hpp"
#include "jit/tuning/cuda.hpp"

namespace weft::jit {
namespace {

// What stops this kernel, as a consumer, from being fused by blocks of rows.
FusionBlocker blocker_in_reader(const Kernel& kernel) {
  switch (kernel.kind) {
    case KernelKind::loop: break;
    case KernelKind::matmul: {
      if (!kernel.is_tiled) break;
      const Shape& a = kernel.operands[0].access.strides;
      return planning_size(a[0]) < planning_size(a[2]) ? FusionBlocker::sums_over_rows : FusionBlocker::is_tiled;
    }
    case KernelKind::pack: return FusionBlocker::is_pack;
    case KernelKind::library: return kernel.library->blocker();
    case KernelKind::join: return FusionBlocker::follows_wide_cat;
  }
  return FusionBlocker::none;
}

// The same for a producer.
FusionBlocker blocker_in_writer(const Kernel& kernel) {
  if (kernel.library && kernel.library->summed_elements()) return FusionBlocker::follows_scatter;
  switch (const FusionBlocker own = blocker_in_reader(kernel)) {
    case FusionBlocker::sums_over_rows:
    case FusionBlocker::is_tiled: return FusionBlocker::follows_tiles;
    case FusionBlocker::is_pack: return FusionBlocker::follows_pack;
    case FusionBlocker::is_scatter: return FusionBlocker::follows_scatter;
    case FusionBlocker::is_selection: return FusionBlocker::follows_selection;
    case FusionBlocker::is_for_loop: return FusionBlocker::follows_for_loop;
    default: return own;
  }
}

bool is_elementwise(const Kernel& kernel) {
  const auto reduces = [](const Operand& operand) { return operand.role == Role::reduce; };
  return kernel.kind == KernelKind::loop && std::ranges::none_of(kernel.operands, reduces);
}

// Whether each unit of `written` is complete when its kernel has run on that unit.
bool is_complete_by_unit(const Kernel& kernel, const Operand& written) {
  if (written.role != Role::reduce) return true;
  const auto reduction = std::ranges::find(kernel.body, &written - kernel.operands.data(), &Instruction::port);
  return !reduction_shape(kernel, *reduction, 1, 1).is_deferred();
}

// Whether unit u of `read` depends only on unit u of what `writer` writes.
bool follows_by_unit(const Kernel& reader, const Operand& read, const Kernel& writer, const Size& units,
                     const SizeFacts& facts, bool is_known_complete = false) {
  const std::optional<Footprint> wanted = footprint_of(reader, read, units, facts);
  const std::optional<Footprint> all_wanted = footprint_of(reader, read, 1, facts);
  if (!wanted || !all_wanted) return false;
  return std::ranges::all_of(writer.operands, [&](const Operand& written) {
    if (!written.writes() || written.buffer != read.buffer) return true;
    const std::optional<Footprint> given = footprint_of(writer, written, units, facts);
    const std::optional<Footprint> all_given = footprint_of(writer, written, 1, facts);
    if (!given || !all_given) return false;
    if (facts.is_below(all_given->high, all_wanted->low) || facts.is_below(all_wanted->high, all_given->low))
      return true;
    return (is_known_complete || is_complete_by_unit(writer, written)) &&
           (units == 1 || are_aligned(*wanted, *given, facts));
  });
}

bool reduces_first_dim(const Kernel& kernel) {
  return std::ranges::any_of(kernel.operands, [](const Operand& operand) {
    return operand.role == Role::reduce && is_number(operand.access.strides[0], 0);
  });
}

// What the kernels of a fusion group ask of its blocks.
struct BlockNeeds {
  BlockNeeds() = default;
  explicit BlockNeeds(const Kernel& kernel)
      : are_long(kernel.library && kernel.library->block_rows() > 0 && !kernel.library->summed_elements()),
        are_short(reduces_first_dim(kernel)) {}

  void add(const BlockNeeds& other) {
    are_long = are_long || other.are_long;
    are_short = are_short || other.are_short;
  }

  bool are_long = false;   // To repay what a library kernel repeats for each.
  bool are_short = false;  // To keep a sum over the rows accurate.
};

// The loop as m rows of n columns, if it has that many points in that order.
std::optional<Kernel> as_matrix(Kernel kernel, const Size& m, const Size& n) {
  if (kernel.extents == Shape{m * n}) {
    kernel.extents = {m, n};
    kernel.vector_dim = may_exceed_one(n) ? 1 : 0;
    for (Operand& operand : kernel.operands) {
      const Size stride = operand.access.strides[0];
      operand.access.strides = {may_exceed_one(m) ? stride * n : 0, may_exceed_one(n) ? stride : 0};
    }
  }
  return kernel.extents == Shape{m, n} ? std::optional(std::move(kernel)) : std::nullopt;
}

// The work of a fusion group on a GPU, at planning sizes.
class ThreadBlockCost {
 public:
  ThreadBlockCost() = default;
  explicit ThreadBlockCost(const Kernel& loop)
      : most_points_(static_cast<double>(planning_size(trace::numel(loop.extents)))),
        serial_cost_(most_points_ + tuning::kPointsWorthABarrier),
        has_total_(reduces_first_dim(loop)) {}

  void add(const ThreadBlockCost& other) {
    most_points_ = std::max(most_points_, other.most_points_);
    serial_cost_ += other.serial_cost_;
    has_total_ = has_total_ || other.has_total_;
  }

  // Some loop reduces over its first dim.
  bool has_total() const { return has_total_; }
  // One thread block would take no longer than the grid launches that fusing saves.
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

// List scheduling. A kernel goes in the launch after its last writer's, or in that same launch if it can join the
// writer's fusion group. It always comes after the launches that compute its sizes.
class LaunchFormer {
 public:
  LaunchFormer(Schedule& schedule, const SizeFacts& facts)
      : schedule_(schedule),
        kernels_(schedule.kernels),
        facts_(facts),
        target_(schedule.target),
        launch_(kernels_.size()),
        is_fused_(kernels_.size()),
        units_(kernels_.size()),
        is_tiled_(kernels_.size()),
        needs_(kernels_.size()),
        costs_(target_.is_cuda() ? kernels_.size() : 0),
        groups_(kernels_.size()) {}

  void run() {
    const std::vector<bool> is_update =
        target_.uses(Pass::in_place) ? plan_updates(schedule_) : std::vector<bool>(kernels_.size());
    Segments segments(schedule_);
    for (KernelId id = 0; id < std::ssize(kernels_); ++id) {
      units_[id] = kernels_[id].extents[0];
      is_tiled_[id] = kernels_[id].is_tiled;
      needs_[id] = BlockNeeds(kernels_[id]);
      if (target_.is_cuda()) costs_[id] = ThreadBlockCost(kernels_[id]);
      launch_[id] = is_update[id] ? kLastLaunch : choose_launch(id, segments);
      if (is_update[id]) {
        kernels_[id].blocker = FusionBlocker::is_update;
      } else {
        segments.note(id, launch_[id]);
      }
      note_sources(id);
    }
    if (!target_.is_cuda() && target_.uses(Pass::horizontal)) join_interleaved_writers();

    std::map<int32_t, std::map<KernelId, FusionGroup>> launches;
    for (KernelId id = 0; id < std::ssize(kernels_); ++id) {
      if (kernels_[id].kind == KernelKind::join) continue;
      const KernelId root = group_of(id);
      FusionGroup& group = launches[launch_[id]][root];
      group.kernels.push_back(id);
      group.units = units_[root];
      if (kernels_[id].is_tiled) group.columns = kernels_[id].extents[1];
    }
    for (auto& [launch, groups] : launches) {
      bool starts_launch = true;
      for (auto& [root, group] : groups) {
        const Kernel& first = kernels_[group.kernels.front()];
        const bool runs_alone = first.library && first.library->runs_alone();
        if (starts_launch || runs_alone) schedule_.launches.emplace_back();
        schedule_.launches.back().groups.push_back(std::move(group));
        schedule_.launches.back().may_overwrite_inputs = launch == kLastLaunch;
        starts_launch = runs_alone || !target_.uses(Pass::horizontal);
      }
    }
  }

 private:
  static constexpr int32_t kLastLaunch = INT32_MAX;

  KernelId group_of(KernelId id) { return static_cast<KernelId>(groups_.find_set(id)); }

  template <class Test>
  bool all_writers_in_launch(const Kernel& kernel, int32_t launch, const Test& test) const {
    return std::ranges::all_of(kernel.operands, [&](const Operand& read) {
      return std::ranges::all_of(read.writers,
                                 [&](KernelId writer) { return launch_[writer] != launch || test(read, writer); });
    });
  }

  void note_sources(KernelId id) {
    for (const Operand& operand : kernels_[id].operands) {
      if (!operand.writes() || !schedule_.buffers[operand.buffer].is_source) continue;
      int32_t& last = last_launch_of_source_[operand.buffer];
      last = std::max(last, launch_[id]);
    }
  }

  int32_t choose_launch(KernelId id, const Segments& segments) {
    const int32_t first_launch = segments.first_launch();
    const Kernel& kernel = kernels_[id];
    int32_t latest = -1;
    for (const Operand& operand : kernel.operands) {
      for (const KernelId writer : operand.writers) latest = std::max(latest, launch_[writer]);
    }
    for (const KernelId reader : kernel.earlier_readers) latest = std::max(latest, launch_[reader]);
    // A segment's first launch is only for packing weights, so that a pack never separates a matmul from its producer.
    const int32_t in_segment = first_launch + (kernel.kind == KernelKind::pack ? 0 : 1);
    int32_t sized = 0;
    for (const BufferId source : kernel.size_sources) sized = std::max(sized, last_launch_of_source_.at(source) + 1);
    if (kernel.kind == KernelKind::join) return latest;

    const int32_t earliest = std::max(in_segment, sized);
    FusionBlocker blocker = FusionBlocker::chaining_is_off;
    if (sized > latest && sized >= in_segment && sized > 0) {
      blocker = FusionBlocker::needs_size;
    } else if (in_segment > latest) {
      const bool may_join = latest >= std::max(sized, 0) && target_.uses(Pass::chain) && kernel.earlier_readers.empty();
      if (may_join && joins_across_segments(id, latest, segments)) return latest;
      blocker = blocker_at_segment_start(kernel, latest, first_launch);
    } else if (target_.uses(Pass::chain) && target_.is_cuda()) {
      blocker = join_thread_block(id, latest);
    } else if (target_.uses(Pass::chain)) {
      blocker = join_rows(id, latest);
      if (blocker != FusionBlocker::none && (join_tiles(id, latest) || join_after_preludes(id, latest)))
        blocker = FusionBlocker::none;
    }
    kernels_[id].blocker = blocker;
    return latest >= earliest && blocker == FusionBlocker::none ? latest : std::max(latest + 1, earliest);
  }

  // A kernel may join its writers in an earlier segment if that costs no memory. On a GPU it also may if nothing has
  // been placed after them.
  bool joins_across_segments(KernelId id, int32_t launch, const Segments& segments) {
    if (!target_.is_cuda()) return segments.shrinks_memory(id) && join_rows(id, launch) == FusionBlocker::none;
    return (segments.shrinks_memory(id) || launch + 1 == segments.end_launch()) &&
           join_thread_block(id, launch) == FusionBlocker::none;
  }

  static FusionBlocker blocker_at_segment_start(const Kernel& kernel, int32_t latest, int32_t first_launch) {
    if (latest == first_launch && kernel.b_is_packed) return FusionBlocker::follows_pack;
    return first_launch > 0 ? FusionBlocker::saves_memory : FusionBlocker::none;
  }

  void join_writers(KernelId id, int32_t launch) {
    all_writers_in_launch(kernels_[id], launch, [&](const Operand&, KernelId writer) {
      groups_.union_set(id, writer);
      is_fused_[writer] = true;
      return true;
    });
  }

  FusionBlocker join_rows(KernelId id, int32_t launch) {
    const Kernel& kernel = kernels_[id];
    Size units = kernel.extents[0];
    int64_t most_units = planning_size(units);
    FusionBlocker blocker = blocker_in_reader(kernel);
    bool meets_library = kernel.kind == KernelKind::library;
    BlockNeeds needs = needs_[id];
    const auto has_rows = [&](const Operand& /*read*/, KernelId writer) {
      meets_library = meets_library || kernels_[writer].kind == KernelKind::library;
      const KernelId group = group_of(writer);
      units = common_divisor(units, units_[group]);
      needs.add(needs_[group]);
      most_units = std::max(most_units, planning_size(units_[group]));
      blocker = is_tiled_[group] ? FusionBlocker::follows_tiles : blocker_in_writer(kernels_[writer]);
      return blocker == FusionBlocker::none;
    };
    if (blocker != FusionBlocker::none || !all_writers_in_launch(kernel, launch, has_rows)) return blocker;

    const auto reads_no_total = [&](const Operand& read, KernelId writer) {
      return std::ranges::all_of(kernels_[writer].operands, [&](const Operand& written) {
        return written.buffer != read.buffer || is_complete_by_unit(kernels_[writer], written);
      });
    };
    const auto total_or = [&](FusionBlocker other) {
      return all_writers_in_launch(kernel, launch, reads_no_total) ? other : FusionBlocker::follows_total;
    };
    if (planning_size(units) <
        std::min(most_units, std::max<int64_t>(target_.fusion.fewest_rows, target_.options.threads)))
      return total_or(meets_library ? FusionBlocker::needs_whole_lines : FusionBlocker::too_few_rows);
    const auto follows = [&](const Operand& read, KernelId writer) {
      return follows_by_unit(kernel, read, kernels_[writer], units, facts_);
    };
    if (!all_writers_in_launch(kernel, launch, follows)) return total_or(FusionBlocker::reads_other_rows);
    if (needs.are_long && needs.are_short) return FusionBlocker::needs_short_blocks;

    join_writers(id, launch);
    units_[group_of(id)] = units;
    needs_[group_of(id)] = needs;
    return FusionBlocker::none;
  }

  // The margins of a padded image share their cache lines with its interior. Apart, each loop would bring every line in
  // again, and two threads would write to one line at once. So they take each block of rows in turn.
  void join_interleaved_writers() {
    std::map<std::tuple<int32_t, BufferId, int64_t, int64_t>, std::vector<KernelId>> writers_of_rows;
    for (KernelId id = 0; id < std::ssize(kernels_); ++id) {
      const Kernel& kernel = kernels_[id];
      const KernelId group = group_of(id);
      if (!is_elementwise(kernel) || rank(kernel.extents) < 2 || !trace::is_constant(kernel.extents) ||
          is_tiled_[group] || needs_[group].are_long || units_[group] != kernel.extents[0])
        continue;
      const int64_t rows = kernel.extents[0].constant();
      const auto written = std::ranges::find_if(kernel.operands, &Operand::writes);
      if (written == kernel.operands.end() || rows < target_.fusion.fewest_rows * target_.options.threads) continue;
      if (planning_size(schedule_.buffers[written->buffer].bytes) >= target_.fusion.fewest_interleaved_bytes)
        writers_of_rows[{launch_[id], written->buffer, rows, planning_size(written->access.strides[0])}].push_back(id);
    }
    const auto is_narrow = [&](KernelId id) { return kernels_[id].extents.back().constant() < target_.lanes; };
    for (const std::vector<KernelId>& writers : writers_of_rows | std::views::values) {
      if (writers.size() < 2 || writers.size() > target_.fusion.most_interleaved_loops ||
          std::ranges::none_of(writers, is_narrow))
        continue;
      for (const KernelId id : writers) {
        // A block may have too few rows to fill a vector, so none runs along them.
        if (rank(kernels_[id].extents) > 2) choose_vector_dim(kernels_[id], target_, 1);
        const Size units = units_[group_of(id)];
        groups_.union_set(writers.front(), id);
        units_[group_of(id)] = units;
      }
    }
  }

  // Every row of an epilogue reads the whole result of a prelude, so they cannot share a launch. If that is all that
  // keeps it from a matmul or a library kernel, the prelude moves to the launch before.
  bool join_after_preludes(KernelId id, int32_t launch) {
    SmallVector<KernelId, 4> preludes;
    bool is_epilogue = false;
    all_writers_in_launch(kernels_[id], launch, [&](const Operand& /*read*/, KernelId writer) {
      const Kernel& kernel = kernels_[writer];
      is_epilogue = is_epilogue || is_matmul_or_library(kernel);
      const auto is_source = [&](const Operand& operand) {
        return operand.writes() && schedule_.buffers[operand.buffer].is_source;
      };
      if (!is_fused_[writer] && is_small_prelude(kernel, target_) && std::ranges::none_of(kernel.operands, is_source))
        preludes.push_back(writer);
      return true;
    });
    if (!is_epilogue || preludes.empty() || launch == 0) return false;
    for (const KernelId prelude : preludes) launch_[prelude] = launch - 1;
    if (join_rows(id, launch) == FusionBlocker::none || join_tiles(id, launch)) return true;
    for (const KernelId prelude : preludes) launch_[prelude] = launch;
    return false;
  }

  // On a GPU only the threads of one block can synchronise. So loops are fused if a block can take whole rows through
  // them, or if they are so small that a single block can do all the work.
  FusionBlocker join_thread_block(KernelId id, int32_t launch) {
    const Kernel& kernel = kernels_[id];
    if (kernel.kind != KernelKind::loop) return FusionBlocker::is_own_launch;
    Size units = kernel.extents[0];
    ThreadBlockCost cost = costs_[id];
    SmallVector<KernelId, 4> joined;
    FusionBlocker blocker = FusionBlocker::none;
    const auto add_group = [&](const Operand& /*read*/, KernelId writer) {
      if (kernels_[writer].kind != KernelKind::loop) {
        blocker = kernels_[writer].kind == KernelKind::join ? FusionBlocker::follows_wide_cat
                                                            : FusionBlocker::follows_own_launch;
      } else if (const KernelId group = group_of(writer); std::ranges::count(joined, group) == 0) {
        joined.push_back(group);
        units = common_divisor(units, units_[group]);
        cost.add(costs_[group]);
      }
      return blocker == FusionBlocker::none;
    };
    if (!all_writers_in_launch(kernel, launch, add_group)) return blocker;

    const auto follows = [&](const Operand& read, KernelId writer) {
      return follows_by_unit(kernel, read, kernels_[writer], units, facts_, true);
    };
    if (cost.has_total()) {
      blocker = costs_[id].has_total() ? FusionBlocker::is_total : FusionBlocker::follows_total;
    } else if (!cost.suits_blocks_of_rows(planning_size(units))) {
      blocker = FusionBlocker::too_few_rows;
    } else if (!all_writers_in_launch(kernel, launch, follows)) {
      blocker = FusionBlocker::reads_other_rows;
    }
    if (blocker != FusionBlocker::none) {
      if (!cost.suits_one_block()) return blocker;
      units = 1;
    }
    join_writers(id, launch);
    units_[group_of(id)] = units;
    costs_[group_of(id)] = cost;
    return FusionBlocker::none;
  }

  // An elementwise loop over the results of tiled matmuls, all of one shape, becomes their epilogue.
  bool join_tiles(KernelId id, int32_t launch) {
    KernelId member = kNone;
    const auto has_same_tiles = [&](const Operand& /*read*/, KernelId writer) {
      if (member == kNone) member = writer;
      return is_tiled_[group_of(writer)] &&
             std::equal(kernels_[writer].extents.begin(), kernels_[writer].extents.begin() + 2,
                        kernels_[member].extents.begin());
    };
    if (!is_elementwise(kernels_[id]) || !all_writers_in_launch(kernels_[id], launch, has_same_tiles)) return false;
    const Shape& extents = kernels_[member].extents;
    std::optional<Kernel> epilogue = as_matrix(kernels_[id], extents[0], extents[1]);
    const auto follows = [&](const Operand& read, KernelId writer) {
      return std::ranges::all_of(kernels_[writer].operands, [&](const Operand& written) {
        return !written.writes() || written.buffer != read.buffer || touches_same_elements(read, written, 2);
      });
    };
    if (!epilogue || !all_writers_in_launch(*epilogue, launch, follows)) return false;

    kernels_[id] = std::move(*epilogue);
    join_writers(id, launch);
    units_[group_of(id)] = extents[0];
    is_tiled_[group_of(id)] = true;
    return true;
  }

  Schedule& schedule_;
  std::vector<Kernel>& kernels_;
  const SizeFacts& facts_;
  const Target& target_;
  std::vector<int32_t> launch_;
  std::vector<bool> is_fused_;  // With a reader.
  std::map<BufferId, int32_t> last_launch_of_source_;
  std::vector<Size> units_;  // These four are by a fusion group's root.
  std::vector<bool> is_tiled_;
  std::vector<BlockNeeds> needs_;
  std::vector<ThreadBlockCost> costs_;
  boost::disjoint_sets_with_storage<> groups_;
};

}  // namespace

void form_launches(Schedule& schedule, const SizeFacts& facts) { LaunchFormer(schedule, facts).run(); }

}  // namespace weft::jit
