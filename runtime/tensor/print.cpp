// Printing of tensors and scalars.
#include <algorithm>
#include <iomanip>
#include <ostream>

#include "kernels/element.hpp"
#include "runtime/settings/cause.hpp"
#include "weft/tensor.hpp"

namespace weft {
namespace {

// Whole numbers print as such. Otherwise all elements share one notation, so that columns line up.
std::vector<std::string> format_elements(const Tensor& tensor) {
  const runtime::Cause cause("printing");
  std::vector<std::byte> bytes(tensor.nbytes());
  tensor.copy_to(bytes);
  // A complex element is two numbers.
  const ScalarType dtype = toRealValueType(tensor.dtype());
  const int64_t count = std::ssize(bytes) / elementSize(dtype);
  const auto address = [&](int64_t i) { return bytes.data() + (i * elementSize(dtype)); };
  const auto real = [&](int64_t i) { return kernels::read_element<double>(dtype, address(i)); };

  bool are_whole = true;
  double largest = 0;
  for (int64_t i = 0; i < count; ++i) {
    if (!std::isfinite(real(i))) continue;
    are_whole = are_whole && real(i) == std::floor(real(i));
    largest = std::max(largest, std::abs(real(i)));
  }
  const bool is_scientific = largest >= 1e9 || (!are_whole && largest < 1e-2);
  const auto notation = is_scientific ? std::scientific : std::fixed;
  const int digits = are_whole && !is_scientific ? 0 : 4;

  const auto text = [&](int64_t i) {
    if (dtype == kUInt64) return str(kernels::read_element<uint64_t>(dtype, address(i)));
    return isFloatingType(dtype) ? str(notation, std::setprecision(digits), real(i))
                                 : str(kernels::read_element<int64_t>(dtype, address(i)));
  };

  std::vector<std::string> elements;
  elements.reserve(tensor.numel());
  for (int64_t i = 0; i < tensor.numel(); ++i) {
    elements.push_back(tensor.is_complex() ? str('(', text(2 * i), ',', text((2 * i) + 1), ')') : text(i));
  }
  return elements;
}

// As libtorch counts them, from 1.
void print_matrix_heading(std::ostream& out, IntArrayRef batch, int64_t matrix) {
  std::string indices;
  for (size_t dim = batch.size(); dim-- > 0; matrix /= batch[dim])
    indices.insert(0, str((matrix % batch[dim]) + 1, ','));
  out << '(' << indices << ".,.) =\n";
}

}  // namespace

void Scalar::throw_overflow() const {
  fail("the number ", *this, " cannot be converted to the type asked for without overflow");
}

std::ostream& operator<<(std::ostream& out, const Scalar& scalar) {
  if (scalar.isBoolean()) return out << (scalar.toBool() ? "true" : "false");
  if (scalar.is_beyond_int64()) return out << scalar.to<uint64_t>();
  return scalar.isFloatingPoint() ? out << scalar.toDouble() : out << scalar.toLong();
}

std::ostream& operator<<(std::ostream& out, const Tensor& tensor) {
  if (!tensor.defined()) return out << "[ Tensor (undefined) ]";
  const std::vector<std::string> elements = format_elements(tensor);
  size_t width = 0;
  for (const std::string& element : elements) width = std::max(width, element.size());

  const IntArrayRef sizes = tensor.sizes();
  const int64_t columns = sizes.size() >= 2 ? sizes.back() : 1;
  const int64_t per_matrix = sizes.size() >= 3 ? columns * tensor.size(-2) : 0;
  for (int64_t i = 0; i < std::ssize(elements); ++i) {
    if (per_matrix > 0 && i % per_matrix == 0)
      print_matrix_heading(out << (i > 0 ? "\n" : ""), sizes.slice(0, sizes.size() - 2), i / per_matrix);
    out << std::string(width + 1 - elements[i].size(), ' ') << elements[i] << ((i + 1) % columns == 0 ? "\n" : " ");
  }
  out << (tensor.is_cuda() ? "[ CUDA" : "[ CPU") << tensor.scalar_type() << "Type{";
  for (size_t dim = 0; dim < sizes.size(); ++dim) out << (dim > 0 ? "," : "") << sizes[dim];
  return out << "} ]";
}

}  // namespace weft
