// Splits and joins. Every split records split_with_sizes, and stack is a view and a cat.
#include "weft/ops/joins.hpp"

#include <algorithm>

#include "runtime/ops/arguments.hpp"
#include "runtime/ops/views.hpp"

namespace weft {
namespace {

using runtime::existing_dim;
using runtime::Shape;
using runtime::Traced;

ScalarType common_dtype(const char* op, TensorList tensors) {
  WEFT_CHECK(!tensors.empty(), op, ": the list of tensors is empty");
  ScalarType dtype = kBool;
  for (size_t i = 0; i < tensors.size(); ++i) {
    WEFT_CHECK(tensors[i].defined(), op, ": tensor ", i, " is undefined");
    dtype = promoteTypes(dtype, tensors[i].dtype());
  }
  return dtype;
}

// PyTorch lets a tensor of shape [0] join a cat of any shape.
bool fits_anywhere(const Tensor& tensor) { return tensor.dim() == 1 && tensor.numel() == 0; }

// Each tensor, with leading 1s to bring it up to `rank`.
std::vector<Tensor> with_rank_at_least(const char* op, TensorList tensors, int64_t rank) {
  WEFT_CHECK(!tensors.empty(), op, ": the list of tensors is empty");
  std::vector<Tensor> raised = tensors.vec();
  for (Tensor& tensor : raised) {
    while (tensor.dim() < rank) tensor = tensor.unsqueeze(0);
  }
  return raised;
}

Tensor join(const char* op, TensorList tensors, int64_t dim) {
  const ScalarType dtype = common_dtype(op, tensors);
  const auto* const model = std::ranges::find_if_not(tensors, fits_anywhere);
  const Tensor& first = model != tensors.end() ? *model : tensors.front();
  const int at = model != tensors.end() ? existing_dim(op, dim, first) : 0;

  std::vector<Traced> pieces;
  pieces.reserve(tensors.size());
  Shape shape = trace::with_extent(first.sizes(), at, 0);
  const Shape empty = shape;
  for (const Tensor& tensor : tensors) {
    Traced piece = cast(runtime::read(tensor), dtype);
    if (fits_anywhere(tensor)) piece = reshape(piece, empty);
    WEFT_CHECK(piece.rank() == first.dim() && trace::with_extent(piece.shape(), at, 0) == empty, op, ": tensor ",
               pieces.size(), " has shape ", tensor.sizes(), ", which does not match ", first.sizes(), " outside dim ",
               dim);
    shape[at] += piece.shape()[at];
    trace::check_shape(op, shape);
    pieces.push_back(std::move(piece));
  }
  return runtime::wrap(autograd::cat(pieces, at));
}

}  // namespace

std::vector<Tensor> Tensor::split_with_sizes(IntArrayRef sizes, int64_t dim) const {
  const int at = existing_dim("split_with_sizes", dim, *this);
  const auto refuse = [&] {
    fail("split_with_sizes: the sizes ", sizes, " must not be negative, and must add up to dim ", dim, " of shape ",
         this->sizes());
  };
  std::vector<Tensor> pieces;
  pieces.reserve(sizes.size());
  int64_t start = 0;
  for (const int64_t length : sizes) {
    if (length < 0 || length > size(at) - start) refuse();
    pieces.push_back(
        runtime::view_of_range(*this, trace::Primitive::piece, {.dim = at, .start = start, .length = length}));
    start += length;
  }
  if (start != size(at)) refuse();
  return pieces;
}

std::vector<Tensor> Tensor::split(int64_t size, int64_t dim) const {
  const int64_t extent = sizes()[existing_dim("split", dim, *this)];
  WEFT_CHECK(size > 0 || (size == 0 && extent == 0), "split: pieces of size ", size, " cannot cover a dim of size ",
             extent);
  std::vector<int64_t> lengths(extent == 0 ? 0 : (extent - 1) / size, size);
  lengths.push_back(extent - (std::ssize(lengths) * size));
  return split_with_sizes(lengths, dim);
}

std::vector<Tensor> Tensor::chunk(int64_t chunks, int64_t dim) const {
  const int64_t extent = sizes()[existing_dim("chunk", dim, *this)];
  WEFT_CHECK(chunks > 0, "chunk: the number of chunks must be positive, but it is ", chunks);
  if (extent == 0) return split_with_sizes(std::vector<int64_t>(chunks, 0), dim);
  return split(((extent - 1) / chunks) + 1, dim);
}

std::vector<Tensor> Tensor::tensor_split(int64_t sections, int64_t dim) const {
  const int64_t extent = sizes()[existing_dim("tensor_split", dim, *this)];
  WEFT_CHECK(sections > 0, "tensor_split: the number of sections must be positive, but it is ", sections);
  std::vector<int64_t> lengths(sections, extent / sections);
  std::fill_n(lengths.begin(), extent % sections, (extent / sections) + 1);
  return split_with_sizes(lengths, dim);
}

// Indices that go backwards give an empty piece, and then one that overlaps those before it.
std::vector<Tensor> Tensor::tensor_split(IntArrayRef indices, int64_t dim) const {
  const int at = existing_dim("tensor_split", dim, *this);
  std::vector<Tensor> pieces;
  pieces.reserve(indices.size() + 1);
  int64_t start = 0;
  for (size_t i = 0; i <= indices.size(); ++i) {
    const int64_t end = i < indices.size() ? runtime::slice_position(indices[i], size(at)) : size(at);
    const trace::Range range{.dim = at, .start = start, .length = std::max<int64_t>(end - start, 0)};
    pieces.push_back(runtime::view_of_range(*this, trace::Primitive::piece, range));
    start = end;
  }
  return pieces;
}

std::pair<Tensor, Tensor> split_along(const Tensor& input, int64_t dim, int64_t first_size) {
  const int64_t extent = input.size(existing_dim("split_along", dim, input));
  WEFT_CHECK(first_size >= 0 && first_size <= extent, "split_along: cannot take ", first_size, " from dim ", dim,
             " of shape ", input.sizes());
  std::vector<Tensor> pieces = input.split_with_sizes({first_size, extent - first_size}, dim);
  return {std::move(pieces[0]), std::move(pieces[1])};
}

std::vector<Tensor> Tensor::unbind(int64_t dim) const {
  const int at = existing_dim("unbind", dim, *this);
  std::vector<Tensor> pieces = split_with_sizes(std::vector<int64_t>(size(at), 1), at);
  for (Tensor& piece : pieces) piece = runtime::without_dims(piece, trace::only_dim(at));
  return pieces;
}

Tensor cat(TensorList tensors, int64_t dim) { return join("cat", tensors, dim); }

Tensor stack(TensorList tensors, int64_t dim) {
  const ScalarType dtype = common_dtype("stack", tensors);
  const IntArrayRef sizes = tensors.front().sizes();
  const int at = runtime::wrap_dim("stack", dim, std::ssize(sizes) + 1);
  Shape shape = trace::to_shape(sizes);
  shape.insert(shape.begin() + at, 1);
  trace::check_shape("stack", trace::with_extent(shape, at, std::ssize(tensors)));

  std::vector<Traced> pieces;
  pieces.reserve(tensors.size());
  for (const Tensor& tensor : tensors) {
    WEFT_CHECK(tensor.sizes() == sizes, "stack: tensor ", pieces.size(), " has shape ", tensor.sizes(),
               ", but tensor 0 has ", sizes);
    pieces.push_back(reshape(cast(runtime::read(tensor), dtype), shape));
  }
  return runtime::wrap(autograd::cat(pieces, at));
}

Tensor hstack(TensorList tensors) {
  const std::vector<Tensor> pieces = with_rank_at_least("hstack", tensors, 1);
  return join("hstack", pieces, pieces.front().dim() == 1 ? 0 : 1);
}

Tensor vstack(TensorList tensors) { return join("vstack", with_rank_at_least("vstack", tensors, 2), 0); }

}  // namespace weft
