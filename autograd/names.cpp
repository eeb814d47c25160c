#include "autograd/names.hpp"

#include <cctype>

#include "autograd/callbacks.hpp"
#include "autograd/vjp.hpp"

namespace weft::ad {
namespace {

using trace::Primitive;

// "split_with_sizes" becomes "SplitWithSizesBackward0".
std::string from_op_name(std::string_view op) {
  std::string name;
  bool starts_word = true;
  for (const char letter : op) {
    if (letter != '_') name += starts_word ? static_cast<char>(std::toupper(letter)) : letter;
    starts_word = letter == '_';
  }
  return name + "Backward0";
}

std::string pointwise_name(ScalarOp op) {
  switch (op) {
    case ScalarOp::cast: return "ToCopyBackward0";
    case ScalarOp::rem: return "FmodBackward1";
    case ScalarOp::min: return "MinimumBackward0";
    case ScalarOp::max: return "MaximumBackward0";
    case ScalarOp::select: return "WhereBackward0";
    default: return from_op_name(info(op).name);
  }
}

std::string reduction_name(const GradNode& grad_node) {
  const bool is_total = grad_node.shape.empty();
  switch (grad_node.op.scalar_op) {
    case ScalarOp::add: return is_total ? "SumBackward0" : "SumBackward1";
    case ScalarOp::mul: return is_total ? "ProdBackward0" : "ProdBackward1";
    case ScalarOp::min: return "AminBackward0";
    default: return "AmaxBackward0";
  }
}

}  // namespace

std::string name_of(const GradNode& grad_node) {
  if (grad_node.callee) return from_op_name(grad_node.callee->name());
  if (is_tuple(grad_node)) return grad_node.callbacks->custom_vjp->name();
  if (grad_node.vjp != nullptr) return grad_node.vjp->name;
  switch (grad_node.op.primitive) {
    case Primitive::pointwise: return pointwise_name(grad_node.op.scalar_op);
    case Primitive::reduce: return reduction_name(grad_node);
    case Primitive::reshape: return "ViewBackward0";
    case Primitive::matmul: return grad_node.shape.size() == 2 ? "MmBackward0" : "BmmBackward0";
    case Primitive::overwrite: return "CopySlices";
    case Primitive::compact: return "MaskedSelectBackward0";
    case Primitive::spread: return "MaskedScatterBackward0";
    case Primitive::result: return name_of(*grad_node.operands.front().grad_node);
    default: return from_op_name(info(grad_node.op.primitive).name);
  }
}

}  // namespace weft::ad
