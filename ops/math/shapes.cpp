// NumPy's shorthands for reshaping, joining, turning and indexing, and factories of indices.
#include <numeric>

#include "ops/composite.hpp"
#include "ops/indexing.hpp"
#include "ops/views.hpp"

namespace weft {
namespace {

template <class Change>
std::vector<Tensor> each_changed(const char* op, TensorList tensors, const Change& change) {
  WEFT_CHECK(!tensors.empty(), op, ": the list of tensors is empty");
  std::vector<Tensor> changed;
  changed.reserve(tensors.size());
  for (const Tensor& tensor : tensors) changed.push_back(change(tensor));
  return changed;
}

std::vector<Tensor> each_raised(TensorList tensors, Tensor (*raise)(const Tensor&)) {
  return tensors.empty() ? std::vector<Tensor>() : each_changed("atleast", tensors, raise);
}

// Made on the host, since how many there are is then known at once.
Tensor triangle_indices(const char* op, bool is_lower, int64_t rows, int64_t columns, int64_t offset,
                        const TensorOptions& options) {
  trace::check_shape(op, Ints{rows, columns});
  const int64_t shift = std::clamp(offset, -rows - 1, columns + 1);
  const auto span_of = [&](int64_t row) {
    const int64_t edge = std::clamp<int64_t>(row + shift + (is_lower ? 1 : 0), 0, columns);
    return is_lower ? std::pair<int64_t, int64_t>(0, edge) : std::pair(edge, columns);
  };
  int64_t count = 0;
  for (int64_t row = 0; row < rows && columns > 0; ++row) count += span_of(row).second - span_of(row).first;
  const Tensor indices = detail::filled_by({2, count}, kInt64, [&](std::span<std::byte> bytes) {
    auto* next = reinterpret_cast<int64_t*>(bytes.data());
    for (int64_t row = 0; row < rows && count > 0; ++row) {
      const auto [first, end] = span_of(row);
      std::iota(next + count, next + count + (end - first), first);
      next = std::fill_n(next, end - first, row);
    }
  });
  return indices.to(options.device_opt().value_or(default_device()), options.dtype_opt().value_or(kInt64));
}

int64_t required_dim(const char* op, const Tensor& input, int64_t dim) {
  WEFT_CHECK(input.dim() > dim, op, ": needs ", dim + 1, " dims or more, but the shape is ", input.sizes());
  return dim;
}

std::vector<Tensor> split_evenly(const char* op, const Tensor& input, int64_t sections, int64_t dim) {
  const int64_t extent = input.size(required_dim(op, input, dim));
  WEFT_CHECK(sections > 0 && extent % sections == 0, op, ": cannot split ", extent, " into ", sections, " equal parts");
  return input.tensor_split(sections, dim);
}

Tensor with_part_replaced(const char* op, const Tensor& input, const Tensor& source, const auto& view_of) {
  Tensor result = input.clone();
  const Tensor part = view_of(result);
  WEFT_CHECK(part.sizes() == source.sizes(), op, ": the part has shape ", part.sizes(), ", but the source has ",
             source.sizes());
  part.copy_(source);
  return result;
}

}  // namespace

Tensor native::ravel(const Tensor& input) { return input.contiguous().view(-1); }

Tensor native::numpy_T(const Tensor& input) {
  Ints order;
  for (int64_t dim = input.dim() - 1; dim >= 0; --dim) order.push_back(dim);
  return input.permute(order);
}

Tensor native::atleast_1d(const Tensor& input) { return input.dim() < 1 ? input.unsqueeze(0) : input; }
Tensor native::atleast_2d(const Tensor& input) {
  return input.dim() < 2 ? weft::atleast_1d(input).unsqueeze(0) : input;
}
Tensor native::atleast_3d(const Tensor& input) {
  return input.dim() < 3 ? weft::atleast_2d(input).unsqueeze(2) : input;
}

std::vector<Tensor> native::atleast_1d(TensorList tensors) { return each_raised(tensors, weft::atleast_1d); }
std::vector<Tensor> native::atleast_2d(TensorList tensors) { return each_raised(tensors, weft::atleast_2d); }
std::vector<Tensor> native::atleast_3d(TensorList tensors) { return each_raised(tensors, weft::atleast_3d); }

std::vector<Tensor> native::broadcast_tensors(TensorList tensors) {
  const char* const op = "broadcast_tensors";
  if (tensors.empty()) return {};
  Shape shape;
  for (const Tensor& tensor : tensors) shape = runtime::joint_shape(op, shape, shape_of(tensor));
  return each_changed(op, tensors, [&](const Tensor& tensor) { return runtime::expanded(op, tensor, shape); });
}

Tensor native::dstack(TensorList tensors) {
  WEFT_CHECK(!tensors.empty(), "dstack: the list of tensors is empty");
  return weft::cat(weft::atleast_3d(tensors), 2);
}

Tensor native::column_stack(TensorList tensors) {
  const auto as_columns = [](const Tensor& tensor) { return tensor.dim() < 2 ? tensor.reshape({-1, 1}) : tensor; };
  return weft::cat(each_changed("column_stack", tensors, as_columns), 1);
}

Tensor native::block_diag(TensorList tensors) {
  int64_t after = 0;
  const std::vector<Tensor> blocks = each_changed("block_diag", tensors, [&](const Tensor& tensor) {
    WEFT_CHECK(tensor.dim() <= 2, "block_diag: a block has at most 2 dims, but one has shape ", tensor.sizes());
    Tensor block = weft::atleast_2d(tensor);
    after += block.size(1);
    return block;
  });
  int64_t before = 0;
  return weft::cat(each_changed("block_diag", blocks, [&](const Tensor& block) {
    after -= block.size(1);
    return weft::constant_pad_nd(block, {std::exchange(before, before + block.size(1)), after});
  }));
}

Tensor native::cartesian_prod(TensorList tensors) {
  for (const Tensor& tensor : tensors)
    WEFT_CHECK(tensor.dim() == 1, "cartesian_prod: needs vectors, but one has shape ", tensor.sizes());
  if (tensors.size() == 1) return tensors.front();
  return weft::stack(
      each_changed("cartesian_prod", weft::meshgrid(tensors), [](const Tensor& grid) { return grid.flatten(); }), 1);
}

Tensor native::fliplr(const Tensor& input) { return input.flip(required_dim("fliplr", input, 1)); }
Tensor native::flipud(const Tensor& input) { return input.flip(required_dim("flipud", input, 0)); }

Tensor native::movedim(const Tensor& input, IntArrayRef sources, IntArrayRef destinations) {
  const char* const op = "movedim";
  WEFT_CHECK(sources.size() == destinations.size(), op, ": cannot move the dims ", sources, " to ", destinations);
  runtime::listed_dims(op, sources, input.dim());
  runtime::listed_dims(op, destinations, input.dim());
  if (input.dim() == 0) return input.view_as(input);
  Ints order(input.dim(), -1);
  for (size_t i = 0; i < sources.size(); ++i)
    order[runtime::existing_dim(op, destinations[i], input)] = runtime::existing_dim(op, sources[i], input);
  for (int64_t dim = 0; dim < input.dim(); ++dim) {
    if (std::ranges::count(order, dim) == 0) *std::ranges::find(order, -1) = dim;
  }
  return input.permute(order);
}

Tensor native::rot90(const Tensor& input, int64_t k, IntArrayRef dims) {
  WEFT_CHECK(dims.size() == 2 && input.dim() >= 2, "rot90: cannot turn shape ", input.sizes(), " in the dims ", dims);
  runtime::listed_dims("rot90", dims, input.dim());
  const int64_t turns = ((k % 4) + 4) % 4;
  if (turns == 0) return input.clone(MemoryFormat::Contiguous);
  if (turns == 2) return input.flip(dims);
  return input.flip(dims[turns == 1 ? 1 : 0]).transpose(dims[0], dims[1]);
}

Tensor native::diag_embed(const Tensor& input, int64_t offset, int64_t dim1, int64_t dim2) {
  WEFT_CHECK(input.dim() >= 1, "diag_embed: the input has no dims");
  const int rows = runtime::wrap_dim("diag_embed", dim1, input.dim() + 1);
  const int columns = runtime::wrap_dim("diag_embed", dim2, input.dim() + 1);
  WEFT_CHECK(rows != columns, "diag_embed: dims ", dim1, " and ", dim2, " are the same");
  const int64_t gap = runtime::requested_size("diag_embed", offset).constant();
  const Tensor line = weft::constant_pad_nd(input, {std::max<int64_t>(gap, 0), std::max<int64_t>(-gap, 0)});
  Ints shape = trace::to_ints(line.sizes());
  shape.push_back(line.size(-1));
  const Tensor matrices = line.unsqueeze(-2).expand(shape).tril(gap).triu(gap);
  const Tensor in_order = rows < columns ? matrices : matrices.mT();
  return in_order.movedim(-2, std::min(rows, columns)).movedim(-1, std::max(rows, columns)).contiguous();
}

Tensor native::diagflat(const Tensor& input, int64_t offset) { return input.flatten().diag(offset); }

Tensor native::take(const Tensor& input, const Tensor& index) {
  const Size count = trace::numel(shape_of(input));
  runtime::check_same_device("take", input, index);
  const Variable positions = runtime::read_index("take", index, count, runtime::Negatives::count_from_end);
  const Variable flat = reshape(positions, trace::numel(positions.shape()));
  return wrap(reshape(runtime::gather_checked(reshape(read(input), count), 0, flat), shape_of(index)));
}

Tensor native::take_along_dim(const Tensor& input, const Tensor& index, optional<int64_t> dim) {
  const char* const op = "take_along_dim";
  if (!dim) return input.flatten().take_along_dim(index.flatten(), 0);
  const int at = runtime::existing_dim(op, *dim, input);
  WEFT_CHECK(index.dim() == input.dim(), op, ": the input has shape ", input.sizes(), ", but the index has ",
             index.sizes());
  runtime::check_same_device(op, input, index);
  const Size& extent = shape_of(input)[at];
  const Shape shape = runtime::joint_shape(op, trace::with_extent(shape_of(input), at, 1), shape_of(index));
  const Variable positions = runtime::read_index(op, index, extent, runtime::Negatives::count_from_end);
  return wrap(runtime::gather_checked(runtime::broadcast_lazily(op, read(input), trace::with_extent(shape, at, extent)),
                                      at, runtime::broadcast_lazily(op, positions, shape)));
}

Tensor native::logspace(const Scalar& start, const Scalar& end, int64_t steps, double base,
                        const TensorOptions& options) {
  trace::check_shape("logspace", steps);
  const Tensor exponents = weft::linspace(start, end, steps, options.dtype(kFloat64).requires_grad(false));
  return weft::pow(base, exponents).to(options.dtype()).requires_grad_(options.requires_grad());
}

Tensor native::tril_indices(int64_t rows, int64_t columns, int64_t offset, const TensorOptions& options) {
  return triangle_indices("tril_indices", /*is_lower=*/true, rows, columns, offset, options);
}

Tensor native::triu_indices(int64_t rows, int64_t columns, int64_t offset, const TensorOptions& options) {
  return triangle_indices("triu_indices", /*is_lower=*/false, rows, columns, offset, options);
}

std::vector<Tensor> native::hsplit(const Tensor& input, int64_t sections) {
  return split_evenly("hsplit", input, sections, input.dim() > 1 ? 1 : 0);
}
std::vector<Tensor> native::hsplit(const Tensor& input, IntArrayRef indices) {
  return input.tensor_split(indices, required_dim("hsplit", input, input.dim() > 1 ? 1 : 0));
}

std::vector<Tensor> native::vsplit(const Tensor& input, int64_t sections) {
  return split_evenly("vsplit", input, sections, 0);
}
std::vector<Tensor> native::vsplit(const Tensor& input, IntArrayRef indices) {
  return input.tensor_split(indices, required_dim("vsplit", input, 0));
}

std::vector<Tensor> native::dsplit(const Tensor& input, int64_t sections) {
  return split_evenly("dsplit", input, sections, 2);
}
std::vector<Tensor> native::dsplit(const Tensor& input, IntArrayRef indices) {
  return input.tensor_split(indices, required_dim("dsplit", input, 2));
}

Tensor native::select_scatter(const Tensor& input, const Tensor& source, int64_t dim, int64_t index) {
  return with_part_replaced("select_scatter", input, source,
                            [&](const Tensor& copy) { return copy.select(dim, index); });
}

Tensor native::slice_scatter(const Tensor& input, const Tensor& source, int64_t dim, optional<int64_t> start,
                             optional<int64_t> end, int64_t step) {
  return with_part_replaced("slice_scatter", input, source,
                            [&](const Tensor& copy) { return copy.slice(dim, start, end, step); });
}

Tensor native::diagonal_scatter(const Tensor& input, const Tensor& source, int64_t offset, int64_t dim1, int64_t dim2) {
  return with_part_replaced("diagonal_scatter", input, source,
                            [&](const Tensor& copy) { return copy.diagonal(offset, dim1, dim2); });
}

const Tensor& native::fill_diagonal_(const Tensor& input, const Scalar& value, bool wrap) {
  WEFT_CHECK(
      input.dim() == 2 || (input.dim() > 2 && std::ranges::min(input.sizes()) == std::ranges::max(input.sizes())),
      "fill_diagonal_: needs a matrix, or more dims of one size, but the shape is ", input.sizes());
  if (wrap && input.dim() == 2) {
    const auto counted = [&](int64_t dim) { return weft::arange(input.size(dim), input.options().dtype(kInt64)); };
    return input.masked_fill_(counted(0).remainder(input.size(1) + 1).unsqueeze(1) == counted(1), value);
  }
  Tensor diagonal = input;
  while (diagonal.dim() > 1) diagonal = diagonal.diagonal();
  diagonal.fill_(value);
  return input;
}

}  // namespace weft
