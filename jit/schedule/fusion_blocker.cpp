#include "jit/schedule/fusion_blocker.hpp"

namespace weft::jit {

std::string_view words_for(FusionBlocker blocker) {
  switch (blocker) {
    case FusionBlocker::none: break;
    case FusionBlocker::chaining_is_off: return "The pass that chains kernels, `chain`, is off.";
    case FusionBlocker::needs_size: return "It needs a size that depends on values, which must be counted first.";
    case FusionBlocker::saves_memory: return "It is held back, so that earlier temporaries can be freed first.";
    case FusionBlocker::is_update:
      return "It is an in-place update, and those go last: after every check, and every read of the old values.";
    case FusionBlocker::is_pack: return "It packs a matmul's right operand, which must be complete first.";
    case FusionBlocker::follows_pack:
      return "Every block of its rows reads the whole packed operand, so that is made first.";
    case FusionBlocker::is_scatter:
      return "It is a scatter, whose indices may collide, so it cannot be cut into blocks.";
    case FusionBlocker::follows_scatter:
      return "It reads a scatter's result, or another sum over rows, of which no row is final before the end.";
    case FusionBlocker::is_selection: return "It moves rows by a mask, and where a row goes depends on all before it.";
    case FusionBlocker::follows_selection: return "It reads rows that a mask has moved, which may come from any block.";
    case FusionBlocker::is_for_loop:
      return "It is a loop with a compiled body, whose iterations run one after another.";
    case FusionBlocker::follows_for_loop:
      return "It reads the result of a loop, which is complete after the last iteration.";
    case FusionBlocker::follows_wide_cat: return "It reads a cat of many pieces, all of which are written first.";
    case FusionBlocker::sums_over_rows:
      return "It is a matmul that sums over the rows, as a weight's gradient does, so it needs them all.";
    case FusionBlocker::is_tiled:
      return "It is a matmul with few rows or a large right operand, so it is cut into tiles, not blocks of rows.";
    case FusionBlocker::follows_tiles:
      return "It reads a matmul that is cut into tiles, and is not elementwise over those same tiles.";
    case FusionBlocker::too_few_rows:
      return "Its rows and its producer's divide differently, which would leave too few blocks to share out.";
    case FusionBlocker::follows_total:
      return "It reads a reduction over the rows, which is complete only when every block is done.";
    case FusionBlocker::reads_other_rows:
      return "Its rows read other rows of its producer, as after a transpose, a shift, a gather or a broadcast.";
    case FusionBlocker::needs_whole_lines:
      return "A library kernel, such as a sort, needs each line whole, and its few lines would leave too few blocks to "
             "share out.";
    case FusionBlocker::needs_short_blocks:
      return "It would put a sum over rows, which is accurate only in short blocks, with a kernel that needs long "
             "ones.";
    case FusionBlocker::is_own_launch:
      return "On a GPU, a matmul, convolution, attention, scan, sort or selection is a launch of its own.";
    case FusionBlocker::follows_own_launch:
      return "It reads the result of a matmul, convolution, attention, scan, sort or selection, which on a GPU is a "
             "launch of its own.";
    case FusionBlocker::is_total:
      return "It reduces over the rows, or follows a loop that does, and on a GPU that takes all the blocks together.";
  }
  return "";
}

}  // namespace weft::jit
