// einsum. Every operand is viewed with one dim for each label, and then they are multiplied from left to right.
#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "ops/native.hpp"
#include "ops/views.hpp"
#include "runtime/tensor/arguments.hpp"

namespace weft {
namespace {

// A letter's label is its code. The dims under an ellipsis are labelled -1, -2 and so on, from the right.
using Labels = std::vector<int>;

constexpr std::string_view kEllipsis = "...";

bool is_letter(char symbol) { return (symbol >= 'a' && symbol <= 'z') || (symbol >= 'A' && symbol <= 'Z'); }

// The ellipsis, if there is one, stands for `hidden` dims.
Labels labels_of(std::string_view term, int hidden) {
  Labels labels;
  const size_t ellipsis = term.find(kEllipsis);
  for (size_t at = 0; at < term.size(); ++at) {
    if (at == ellipsis) {
      for (int label = -hidden; label < 0; ++label) labels.push_back(label);
      at += kEllipsis.size() - 1;
    } else {
      WEFT_CHECK(is_letter(term[at]), "einsum: '", term, "' must be letters, with at most one ellipsis");
      labels.push_back(term[at]);
    }
  }
  return labels;
}

struct Equation {
  std::vector<Labels> inputs;
  Labels labels;  // Those of the result, and then those that are summed.
  int64_t result_rank = 0;
};

std::vector<Labels> parse_inputs(std::string_view terms, TensorList operands) {
  WEFT_CHECK(std::ranges::count(terms, ',') + 1 == std::ssize(operands), "einsum: '", terms, "' does not describe ",
             operands.size(), " operands");
  std::vector<Labels> inputs;
  for (const Tensor& operand : operands) {
    const std::string_view term = terms.substr(0, terms.find(','));
    terms.remove_prefix(std::min(term.size() + 1, terms.size()));
    inputs.push_back(labels_of(term, static_cast<int>(operand.dim() - std::ranges::count_if(term, is_letter))));
    WEFT_CHECK(std::ssize(inputs.back()) == operand.dim(), "einsum: '", term, "' does not fit shape ", operand.sizes());
  }
  return inputs;
}

Equation parse(std::string text, TensorList operands) {
  std::erase(text, ' ');
  const size_t arrow = text.find("->");
  Equation equation{.inputs = parse_inputs(std::string_view(text).substr(0, arrow), operands), .labels = {}};
  std::map<int, int> uses;
  for (const Labels& input : equation.inputs) {
    for (const int label : input) ++uses[label];
  }

  Labels& labels = equation.labels;
  if (arrow == std::string::npos) {
    for (const auto& [label, count] : uses) {
      if (label < 0 || count == 1) labels.push_back(label);
    }
  } else {
    labels = labels_of(std::string_view(text).substr(arrow + 2), uses.empty() ? 0 : -uses.begin()->first);
  }
  equation.result_rank = std::ssize(labels);
  for (const int label : labels) {
    WEFT_CHECK(uses.erase(label) == 1, "einsum: in '", text, "', the result's '", static_cast<char>(label),
               "' is repeated, or belongs to no operand");
  }
  for (const auto& [label, count] : uses) labels.push_back(label);
  return equation;
}

// `operand`, with a dim for each of `wanted`, in that order. A label that it repeats takes a diagonal.
Tensor aligned(Tensor operand, Labels labels, const Labels& wanted) {
  for (int first = 0; first < std::ssize(labels);) {
    const int label = labels[first];
    const auto again = std::find(labels.begin() + first + 1, labels.end(), label);
    if (again == labels.end()) {
      ++first;
      continue;
    }
    const int64_t second = again - labels.begin();
    WEFT_CHECK(operand.size(first) == operand.size(second), "einsum: '", static_cast<char>(label),
               "' labels dims of different sizes in shape ", operand.sizes());
    operand = operand.diagonal(0, first, second);
    labels.erase(again);
    labels.erase(labels.begin() + first);
    labels.push_back(label);
  }
  Ints order;
  for (const int label : wanted) {
    order.push_back(std::ranges::find(labels, label) - labels.begin());
    if (order.back() < std::ssize(labels)) continue;
    labels.push_back(label);
    operand = operand.unsqueeze(-1);
  }
  return operand.permute(order);
}

// `operand`, with each size sure to be either 1 or the matching one of `extents`.
Tensor fitted(const Tensor& operand, const Shape& extents) {
  if (trace::broadcasts_to(shape_of(operand), extents)) return operand;
  return wrap(runtime::fitted_to_broadcast("einsum", read(operand), extents));
}

Tensor summed_over(const Tensor& tensor, const Ints& dims) { return dims.empty() ? tensor : tensor.sum(dims, true); }

Ints joined(const Ints& first, const Ints& second, const Ints& third, const Ints& fourth) {
  Ints all = first;
  for (const Ints* part : {&second, &third, &fourth}) all.insert(all.end(), part->begin(), part->end());
  return all;
}

// The product of two aligned tensors, summed over `inner`, as one batched matmul. It keeps every dim.
Tensor contracted(const Tensor& a, const Tensor& b, const Ints& inner) {
  if (inner.empty()) return a.mul(b);
  Ints batch;
  Ints rows;
  Ints columns;
  Shape shape;
  for (int64_t dim = 0; dim < a.dim(); ++dim) {
    const bool is_inner = std::ranges::find(inner, dim) != inner.end();
    const Size& left = shape_of(a)[dim];
    const Size& right = shape_of(b)[dim];
    const Size& extent = left == 1 ? right : left;
    shape.push_back(is_inner ? 1 : extent);
    if (is_inner) continue;
    Ints& unshared = right == 1 ? rows : columns;
    (left == right ? batch : unshared).push_back(dim);
  }
  // Swapping the operands makes the matmul produce the dims in the result's order, which saves a transpose.
  if (!rows.empty() && !columns.empty() && columns.back() < rows.front()) return contracted(b, a, inner);
  const auto count = [](const Tensor& tensor, const Ints& dims) {
    Size elements = 1;
    for (const int64_t dim : dims) elements *= shape_of(tensor)[dim];
    return elements;
  };
  const Ints order = joined(batch, rows, inner, columns);
  const Tensor left = runtime::reshaped("einsum", a.permute(order), {count(a, batch), count(a, rows), count(a, inner)});
  const Tensor right =
      runtime::reshaped("einsum", b.permute(order), {count(b, batch), count(b, inner), count(b, columns)});
  return runtime::reshaped("einsum", left.bmm(right), trace::permuted(shape, order))
      .permute(trace::inverse_order(order));
}

// Multiplies in `operands[next]`, and sums each dim from `result_rank` on that no later operand has.
Tensor multiplied_in(const Tensor& product, TensorList operands, size_t next, int64_t result_rank) {
  const Tensor& operand = operands[next];
  Ints inner;
  Ints only_product;
  Ints only_operand;
  for (int64_t dim = result_rank; dim < product.dim(); ++dim) {
    const auto has_dim = [dim](const Tensor& tensor) { return shape_of(tensor)[dim] != 1; };
    if (std::ranges::any_of(operands.slice(next + 1), has_dim)) continue;
    if (has_dim(product)) {
      (has_dim(operand) ? inner : only_product).push_back(dim);
    } else if (has_dim(operand)) {
      only_operand.push_back(dim);
    }
  }
  return contracted(summed_over(product, only_product), summed_over(operand, only_operand), inner);
}

}  // namespace

Tensor native::einsum(std::string_view equation, TensorList tensors, OptionalIntArrayRef /*path*/) {
  const Equation parsed = parse(std::string(equation), tensors);
  std::vector<Tensor> operands;
  Shape extents;
  for (size_t i = 0; i < tensors.size(); ++i) {
    operands.push_back(aligned(tensors[i], parsed.inputs[i], parsed.labels));
    const std::optional<Shape> joint = runtime::possible_joint_shape(extents, shape_of(operands.back()));
    WEFT_CHECK(joint, "einsum: in '", equation, "', operand ", i, " of shape ", tensors[i].sizes(),
               " does not fit those before it");
    extents = *joint;
  }
  for (Tensor& operand : operands) operand = fitted(operand, extents);
  Ints summed;
  for (int64_t dim = parsed.result_rank; dim < std::ssize(extents); ++dim) summed.push_back(dim);

  Tensor product = operands.size() == 1 ? summed_over(operands.front(), summed) : operands.front();
  for (size_t next = 1; next < operands.size(); ++next) {
    product = multiplied_in(product, operands, next, parsed.result_rank);
  }
  return product.squeeze(summed);
}

}  // namespace weft
