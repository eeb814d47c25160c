#include "nn/compare/contents.hpp"

#include <cmath>
#include <iomanip>
#include <limits>

#include "weft/ops/functions.hpp"

namespace weft::nn {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

std::string type_of(const Contents& contents) {
  return contents.is_defined ? str(dtype_name(contents.dtype), IntArrayRef(contents.sizes)) : "undefined";
}

// `dtype` is that of `Number`. A complex element gives two numbers.
template <class Number>
std::vector<Number> numbers_in(const Contents& contents, ScalarType dtype) {
  const Tensor tensor = to_tensor(contents);
  const Tensor widened = (tensor.is_complex() ? view_as_real(tensor) : tensor).to(dtype);
  std::vector<Number> numbers(widened.numel());
  widened.copy_to(std::as_writable_bytes(std::span(numbers)));
  return numbers;
}

double distance(double a, double b) {
  if (a == b || (std::isnan(a) && std::isnan(b))) return 0;
  return std::isfinite(a) && std::isfinite(b) ? std::abs(a - b) : kInfinity;
}

// A double could not tell large neighbours apart.
double distance(int64_t a, int64_t b) {
  return static_cast<double>(static_cast<uint64_t>(std::max(a, b)) - static_cast<uint64_t>(std::min(a, b)));
}

std::string position_text(const Contents& contents, int64_t element) {
  if (contents.sizes.empty()) return "";
  std::vector<int64_t> position(contents.sizes.size());
  for (size_t dim = position.size(); dim-- > 0; element /= contents.sizes[dim])
    position[dim] = element % contents.sizes[dim];
  return str(" at ", IntArrayRef(position));
}

template <class Number>
Difference between_elements(const NamedContents& fused, const Contents& eager, ScalarType dtype) {
  const std::vector<Number> a = numbers_in<Number>(fused.contents, dtype);
  const std::vector<Number> b = numbers_in<Number>(eager, dtype);
  double largest = 0;
  int64_t worst = 0;
  for (int64_t i = 0; i < std::ssize(a); ++i) {
    if (distance(a[i], b[i]) <= largest) continue;
    largest = distance(a[i], b[i]);
    worst = i;
  }
  if (largest == 0) return {};
  const int digits = toRealValueType(eager.dtype) == kFloat64 ? 17 : 9;
  return {.absolute = largest,
          .where = str(fused.name, position_text(eager, isComplexType(eager.dtype) ? worst / 2 : worst), ": ",
                       std::setprecision(digits), a[worst], " fused, ", b[worst], " eager")};
}

Difference between(const NamedContents& fused, const Contents& eager) {
  if (fused.contents == eager) return {};
  if (type_of(fused.contents) != type_of(eager)) {
    return {.absolute = kInfinity,
            .where = str(fused.name, ": ", type_of(fused.contents), " fused, ", type_of(eager), " eager")};
  }
  return isFloatingType(toRealValueType(eager.dtype)) ? between_elements<double>(fused, eager, kFloat64)
                                                      : between_elements<int64_t>(fused, eager, kInt64);
}

}  // namespace

Contents contents_of(const Tensor& tensor) {
  if (!tensor.defined()) return {};
  Contents contents{.is_defined = true, .dtype = tensor.scalar_type(), .sizes = tensor.sizes().vec()};
  contents.device = tensor.device();
  contents.bytes.resize(tensor.nbytes());
  tensor.copy_to(contents.bytes);
  return contents;
}

Tensor to_tensor(const Contents& contents) {
  return from_bytes(contents.bytes, contents.sizes, dtype(contents.dtype).device(kCPU));
}

Difference largest_difference(std::span<const NamedContents> fused, std::span<const NamedContents> eager) {
  if (fused.size() != eager.size())
    return {.absolute = kInfinity,
            .where = str("the number of tensors: ", fused.size(), " fused, ", eager.size(), " eager")};
  Difference largest;
  for (size_t i = 0; i < fused.size(); ++i) {
    Difference difference = between(fused[i], eager[i].contents);
    if (difference.absolute > largest.absolute) largest = std::move(difference);
  }
  return largest;
}

}  // namespace weft::nn
