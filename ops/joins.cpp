// Splits and joins. Every split records split_with_sizes, and stack is a view and a cat.
#include <algorithm>

#include "ops/append.hpp"
#include "ops/native.hpp"
#include "ops/views.hpp"
#include "runtime/tensor/arguments.hpp"

namespace weft {
namespace {

using runtime::existing_dim;
using runtime::may_equal;

ScalarType common_dtype(const char* op, TensorList tensors) {
  WEFT_CHECK(!tensors.empty(), op, ": the list of tensors is empty");
  ScalarType dtype = kBool;
  for (size_t i = 0; i < tensors.size(); ++i) {
    WEFT_CHECK(tensors[i].defined(), op, ": tensor ", i, " is undefined");
    runtime::check_same_device(op, tensors.front(), tensors[i]);
    dtype = promoteTypes(dtype, tensors[i].dtype());
  }
  return dtype;
}

// PyTorch lets a tensor of shape [0] join a cat of any shape.
bool fits_anywhere(const Tensor& tensor) { return tensor.dim() == 1 && shape_of(tensor)[0] == 0; }

// A vector among tensors of another rank is valid only if it is empty, so a symbolic length must be evaluated now.
void resolve_stray_vectors(TensorList tensors) {
  const auto is_vector = [](const Tensor& tensor) { return tensor.dim() == 1; };
  if (std::ranges::all_of(tensors, is_vector)) return;
  for (const Tensor& tensor : tensors) {
    if (is_vector(tensor)) runtime::resolve(shape_of(tensor));
  }
}

// The shape of `first`, with each symbolic size replaced by a constant if another tensor has one in that dim. That
// minimizes the run-time checks.
Shape agreed_shape(const Tensor& first, TensorList tensors) {
  Shape shape = trace::to_shape(shape_of(first));
  if (trace::is_constant(shape)) return shape;
  for (const Tensor& tensor : tensors) {
    const ShapeRef own = shape_of(tensor);
    for (size_t dim = 0; own.size() == shape.size() && dim < own.size(); ++dim) {
      if (own[dim].is_constant() && !shape[dim].is_constant()) shape[dim] = own[dim];
    }
  }
  return shape;
}

// `Number` is int64_t or SymInt.
template <class Number>
std::vector<Tensor> split_by_lengths(const Tensor& source, ArrayRef<Number> lengths, int64_t dim) {
  const int at = existing_dim("split_with_sizes", dim, source);
  const Size& extent = shape_of(source)[at];
  const auto refuse = [&] {
    fail("split_with_sizes: the sizes ", lengths, " must not be negative, and must add up to dim ", dim, " of shape ",
         source.sizes());
  };
  trace::SmallVector<Size, 16> ends;
  Size total = 0;
  for (const Number& each : lengths) {
    const Size length = runtime::with_known_sign(runtime::clamped_size(each));
    total += length;
    if (is_below(length, 0) || is_below(extent, total)) refuse();
    ends.push_back(total);
  }
  if (!may_equal(total, extent)) refuse();
  if (ends.empty()) {
    if (source.size(at) != 0) refuse();
    return {};
  }
  ends.pop_back();
  const Variable check =
      runtime::check_equal("split_with_sizes", "the sizes add up to {1}, but the dim has size {2}", total, extent);
  return runtime::split_at(runtime::relabelled(source, at, total, check), at, ends);
}

// Indices that go backwards give an empty piece, and then one that overlaps those before it.
template <class Number>
std::vector<Tensor> split_at_indices(const Tensor& source, ArrayRef<Number> indices, int64_t dim) {
  const int at = existing_dim("tensor_split", dim, source);
  std::vector<Tensor> pieces;
  pieces.reserve(indices.size() + 1);
  const Size& extent = shape_of(source)[at];
  Size start = 0;
  for (size_t i = 0; i <= indices.size(); ++i) {
    const Size end = i < indices.size() ? runtime::slice_position(runtime::clamped_size(indices[i]), extent) : extent;
    const trace::Range range{.dim = at, .start = start, .length = trace::max(end - start, 0)};
    pieces.push_back(runtime::view_of_range(source, trace::Primitive::piece, range));
    start = end;
  }
  return pieces;
}

// Each tensor, with leading 1s to bring it up to `rank`.
std::vector<Tensor> with_rank_at_least(const char* op, TensorList tensors, int64_t rank) {
  WEFT_CHECK(!tensors.empty(), op, ": the list of tensors is empty");
  std::vector<Tensor> raised = tensors.vec();
  for (Tensor& tensor : raised) {
    while (tensor.dim() < rank) tensor = tensor.unsqueeze(0);
  }
  return raised;
}

// Channels last if all the pieces are, and otherwise row-major.
Ints shared_order(TensorList tensors) {
  const MemoryFormat format = tensors.front().suggest_memory_format();
  const auto agrees = [&](const Tensor& tensor) { return tensor.suggest_memory_format() == format; };
  return format != MemoryFormat::Contiguous && std::ranges::all_of(tensors, agrees) ? runtime::order_of(format)
                                                                                    : Ints();
}

Tensor join(const char* op, TensorList tensors, int64_t dim) {
  const ScalarType dtype = common_dtype(op, tensors);
  resolve_stray_vectors(tensors);
  const auto* const model = std::ranges::find_if_not(tensors, fits_anywhere);
  const Tensor& first = model != tensors.end() ? *model : tensors.front();
  const int at = model != tensors.end() ? existing_dim(op, dim, first) : 0;

  std::vector<Variable> pieces;
  pieces.reserve(tensors.size());
  Shape shape = trace::with_extent(agreed_shape(first, tensors), at, 0);
  const Shape empty = shape;
  for (const Tensor& tensor : tensors) {
    Variable piece = cast(read(tensor), dtype);
    if (fits_anywhere(tensor)) piece = reshape(piece, empty);
    WEFT_CHECK(piece.rank() == first.dim() && may_equal(trace::with_extent(piece.shape(), at, 0), empty), op,
               ": tensor ", pieces.size(), " has shape ", tensor.sizes(), ", which does not match ", first.sizes(),
               " outside dim ", dim);
    for (int other = 0; other < piece.rank(); ++other) {
      if (other != at && piece.shape()[other] != empty[other])
        piece = runtime::with_size(op, piece, other, empty[other]);
    }
    shape[at] += piece.shape()[at];
    trace::check_shape(op, shape);
    pieces.push_back(std::move(piece));
  }
  const Ints order = shared_order(tensors);
  return order.empty() ? runtime::joined_or_appended(tensors.front(), pieces, at)
                       : runtime::TensorImpl::make(ad::cat(pieces, at), order);
}

// `shape` is that of a piece, with a 1 at `dim`. Giving each piece that shape lets the ops round the cat fuse with it.
// Many pieces that are in memory gain nothing by that, so they are joined as they are, and reshaped once.
Variable stacked(std::span<Variable> pieces, int dim, ShapeRef shape) {
  constexpr size_t kManyPieces = 16;
  const auto is_in_memory = [](const Variable& piece) { return is_ready(piece.value); };
  if (pieces.size() >= kManyPieces && dim < pieces.front().rank() && std::ranges::all_of(pieces, is_in_memory))
    return reshape(ad::cat(pieces, dim), trace::with_extent(shape, dim, std::ssize(pieces)));
  for (Variable& piece : pieces) piece = reshape(piece, shape);
  return ad::cat(pieces, dim);
}

// Each piece takes a few hundred bytes, so more than this is a mistake, such as a size that was meant for another dim.
size_t checked_piece_count(const char* op, int64_t count) {
  constexpr int64_t kMostPieces = int64_t{1} << 28;
  WEFT_CHECK(count <= kMostPieces, op, ": this would make ", count, " pieces, and the most is ", kMostPieces);
  return count;
}

}  // namespace

std::vector<Tensor> native::split_with_sizes(const Tensor& input, IntArrayRef sizes, int64_t dim) {
  return split_by_lengths(input, sizes, dim);
}

std::vector<Tensor> native::split_with_sizes_symint(const Tensor& input, SymIntArrayRef sizes, int64_t dim) {
  return split_by_lengths(input, sizes, dim);
}

std::vector<Tensor> native::split(const Tensor& input, int64_t size, int64_t dim) {
  const int64_t extent = input.size(existing_dim("split", dim, input));
  WEFT_CHECK(size > 0 || (size == 0 && extent == 0), "split: pieces of size ", size, " cannot cover a dim of size ",
             extent);
  std::vector<int64_t> lengths(checked_piece_count("split", extent == 0 ? 1 : ((extent - 1) / size) + 1), size);
  lengths.back() = extent - ((std::ssize(lengths) - 1) * size);
  return input.split_with_sizes(lengths, dim);
}

std::vector<Tensor> native::split(const Tensor& input, IntArrayRef sizes, int64_t dim) {
  return input.split_with_sizes(sizes, dim);
}

std::vector<Tensor> native::chunk(const Tensor& input, int64_t chunks, int64_t dim) {
  const int64_t extent = input.size(existing_dim("chunk", dim, input));
  WEFT_CHECK(chunks > 0, "chunk: the number of chunks must be positive, but it is ", chunks);
  if (extent == 0) return input.split_with_sizes(std::vector<int64_t>(checked_piece_count("chunk", chunks), 0), dim);
  return input.split(((extent - 1) / chunks) + 1, dim);
}

// The first pieces take one each of what is left over.
std::vector<Tensor> native::tensor_split(const Tensor& input, int64_t sections, int64_t dim) {
  const int at = existing_dim("tensor_split", dim, input);
  WEFT_CHECK(sections > 0, "tensor_split: the number of sections must be positive, but it is ", sections);
  const Size& extent = shape_of(input)[at];
  const Size count = runtime::requested_size("tensor_split", sections);
  const Size least = floor_div(extent, count);
  Shape boundaries;
  boundaries.reserve(checked_piece_count("tensor_split", sections));
  for (int64_t i = 1; i < sections; ++i) boundaries.push_back((least * i) + trace::min(extent - (least * count), i));
  return runtime::split_at(input, at, boundaries);
}

std::vector<Tensor> native::tensor_split(const Tensor& input, IntArrayRef indices, int64_t dim) {
  return split_at_indices(input, indices, dim);
}

std::vector<Tensor> native::tensor_split_symint(const Tensor& input, SymIntArrayRef indices, int64_t dim) {
  return split_at_indices(input, indices, dim);
}

std::pair<Tensor, Tensor> split_along(const Tensor& input, int64_t dim, int64_t first_size) {
  const int at = existing_dim("split_along", dim, input);
  const Size first = runtime::clamped_size(first_size);
  WEFT_CHECK(first_size >= 0 && runtime::may_be_at_most(first, shape_of(input)[at]), "split_along: cannot take ",
             first_size, " from dim ", dim, " of shape ", input.sizes());
  std::vector<Tensor> pieces = runtime::split_at(runtime::at_least("split_along", input, at, first), at, first);
  return {std::move(pieces[0]), std::move(pieces[1])};
}

std::vector<Tensor> native::unbind(const Tensor& input, int64_t dim) {
  const int at = existing_dim("unbind", dim, input);
  std::vector<Tensor> pieces(checked_piece_count("unbind", input.size(at)));
  for (int64_t position = 0; Tensor & piece : pieces)
    piece = runtime::view_of_entry(input, trace::Primitive::piece, at, position++);
  return pieces;
}

Tensor native::cat(TensorList tensors, int64_t dim) { return join("cat", tensors, dim); }

Tensor native::concat(TensorList tensors, int64_t dim) { return weft::cat(tensors, dim); }

Tensor native::stack(TensorList tensors, int64_t dim) {
  const ScalarType dtype = common_dtype("stack", tensors);
  const Shape sizes = agreed_shape(tensors.front(), tensors);
  const int at = runtime::wrap_dim("stack", dim, std::ssize(sizes) + 1);
  Shape shape = sizes;
  shape.insert(shape.begin() + at, 1);
  trace::check_shape("stack", trace::with_extent(shape, at, std::ssize(tensors)));

  std::vector<Variable> pieces;
  pieces.reserve(tensors.size());
  for (const Tensor& tensor : tensors) {
    WEFT_CHECK(may_equal(shape_of(tensor), sizes), "stack: tensor ", pieces.size(), " has shape ", tensor.sizes(),
               ", but tensor 0 has ", tensors.front().sizes());
    pieces.push_back(runtime::with_shape("stack", cast(read(tensor), dtype), sizes));
  }
  // As in PyTorch, it is laid out as a cat along `at` would be, so the new dim lies just outside that one.
  Ints order;
  for (const int64_t old_dim : at < std::ssize(sizes) ? shared_order(tensors) : Ints()) {
    if (old_dim == at) order.push_back(at);
    order.push_back(old_dim < at ? old_dim : old_dim + 1);
  }
  return runtime::TensorImpl::make(stacked(pieces, at, shape), order);
}

Tensor native::hstack(TensorList tensors) {
  const std::vector<Tensor> pieces = with_rank_at_least("hstack", tensors, 1);
  return join("hstack", pieces, pieces.front().dim() == 1 ? 0 : 1);
}

Tensor native::vstack(TensorList tensors) { return join("vstack", with_rank_at_least("vstack", tensors, 2), 0); }

}  // namespace weft
