#include "jit/schedule/obstacle.hpp"

namespace weft::jit {

std::string_view words_for(Obstacle obstacle) {
  switch (obstacle) {
    case Obstacle::none: break;
    case Obstacle::chaining_is_off: return "The pass that chains kernels, `chain`, is off.";
    case Obstacle::needs_size: return "It needs a size that depends on values, which must be counted first.";
    case Obstacle::saves_memory: return "It is held back, so that earlier temporaries can be freed first.";
    case Obstacle::is_update:
      return "It is an in-place update, and those go last: after every check, and every read of the old values.";
    case Obstacle::is_pack: return "It packs a product's right factor, which must be complete first.";
    case Obstacle::follows_pack: return "Every block of its rows reads the whole packed factor, so that is made first.";
    case Obstacle::is_scatter: return "It is a scatter, whose indices may collide, so it cannot be cut into blocks.";
    case Obstacle::follows_scatter: return "It reads a scatter's result, of which no row is final before the end.";
    case Obstacle::is_selection: return "It moves rows by a mask, and where a row goes depends on all before it.";
    case Obstacle::follows_selection: return "It reads rows that a mask has moved, which may come from any block.";
    case Obstacle::is_for_loop: return "It is a loop with a compiled body, whose iterations run one after another.";
    case Obstacle::follows_for_loop:
      return "It reads the result of a loop, which is complete after the last iteration.";
    case Obstacle::follows_wide_cat: return "It reads a cat of many pieces, all of which are written first.";
    case Obstacle::sums_over_rows:
      return "It is a product that sums over the rows, as a weight's gradient does, so it needs them all.";
    case Obstacle::is_tiled:
      return "It is a product with few rows or a large right factor, so it is cut into tiles, not blocks of rows.";
    case Obstacle::follows_tiles:
      return "It reads a product that is cut into tiles, and is not elementwise over those same tiles.";
    case Obstacle::too_few_rows:
      return "Its rows and its producer's divide differently, which would leave too few blocks to share out.";
    case Obstacle::follows_total:
      return "It reads a reduction over the rows, which is complete only when every block is done.";
    case Obstacle::reads_other_rows:
      return "Its rows read other rows of its producer, as after a transpose, a shift, a gather or a broadcast.";
    case Obstacle::needs_whole_lines:
      return "A library kernel, such as a sort, needs each line whole, and its few lines would leave too few blocks to "
             "share "
             "out.";
    case Obstacle::is_own_launch:
      return "On a GPU, a product, scatter, scan, sort or selection is a launch of its own.";
    case Obstacle::follows_own_launch:
      return "It reads the result of a product, scatter, scan, sort or selection, which on a GPU is a launch of its "
             "own.";
    case Obstacle::is_total:
      return "It reduces over the rows, or follows a loop that does, and on a GPU that takes all the blocks together.";
  }
  return "";
}

}  // namespace weft::jit
