#include "kernels/cuda/gemm.hpp"

#include <atomic>
#include <bit>
#include <map>
#include <optional>

#include "kernels/cuda/memory.hpp"
#include "weft/error.hpp"

namespace weft::kernels::cuda {
namespace {

constinit std::atomic<bool> tf32_is_allowed{false};

void check_lt(Status status, std::string_view action) {
  WEFT_CHECK(status == 0, "cuBLASLt: cannot ", action, ": ", cublas_lt().error_string(status));
}

std::optional<int> lt_type(ScalarType dtype) {
  switch (dtype) {
    case kFloat16: return lt::kHalf;
    case kBFloat16: return lt::kBFloat;
    case kFloat32: return lt::kFloat;
    case kFloat64: return lt::kDouble;
    default: return std::nullopt;
  }
}

// A stack of matrices in cuBLASLt's terms, which are column-major. `rows` and `columns` are as stored.
struct StoredMatrices {
  int type = lt::kFloat;
  int order = kAsStored;
  int64_t rows = 1, columns = 1, leading = 1, batch_stride = 0;

  auto operator<=>(const StoredMatrices&) const = default;
};

// All that the choice of an algorithm depends on.
struct GemmProblem {
  std::array<StoredMatrices, 3> matrices;  // Left, right and result.
  int32_t batch = 1;
  bool has_bias = false;
  int math = lt::kFloatMath;
  std::array<uint32_t, 3> alignments{};

  auto operator<=>(const GemmProblem&) const = default;
};

MatrixStrides transposed(const MatrixStrides& strides) {
  return {.row = strides.column, .column = strides.row, .batch = strides.batch};
}

// The leading dimension, if the matrix is column-major. A dim of extent 1 may have any stride.
std::optional<int64_t> leading_dimension(int64_t rows, int64_t columns, const MatrixStrides& strides) {
  if (rows > 1 && strides.row != 1) return std::nullopt;
  if (columns == 1) return rows;
  return strides.column >= rows ? std::optional(strides.column) : std::nullopt;
}

std::optional<StoredMatrices> as_stored(ScalarType dtype, int64_t rows, int64_t columns, const MatrixStrides& strides) {
  const std::optional<int> type = lt_type(dtype);
  if (!type || strides.batch < 0) return std::nullopt;
  if (const auto leading = leading_dimension(rows, columns, strides))
    return StoredMatrices{*type, kAsStored, rows, columns, *leading, strides.batch};
  if (const auto leading = leading_dimension(columns, rows, transposed(strides)))
    return StoredMatrices{*type, kTransposed, columns, rows, *leading, strides.batch};
  return std::nullopt;
}

template <class Opaque>
using Owned = std::unique_ptr<Opaque, Status (*)(Opaque*)>;

template <class Handle, class T>
void set_attribute(Status (*set)(Handle, int, const void*, size_t), Handle handle, int attribute, T value) {
  check_lt(set(handle, attribute, &value, sizeof value), "describe a matmul");
}

struct GemmDescriptors {
  explicit GemmDescriptors(const GemmProblem& problem) {
    const CublasLt& api = cublas_lt();
    MatmulHandle made = nullptr;
    check_lt(api.create_matmul(&made, problem.math, problem.math == lt::kDoubleMath ? lt::kDouble : lt::kFloat),
             "describe a matmul");
    matmul.reset(made);
    set_attribute(api.set_in_matmul, made, lt::kLeftOrder, problem.matrices[0].order);
    set_attribute(api.set_in_matmul, made, lt::kRightOrder, problem.matrices[1].order);
    if (problem.has_bias) set_attribute(api.set_in_matmul, made, lt::kEpilogue, lt::kAddsBias);
    for (const StoredMatrices& each : problem.matrices) {
      LayoutHandle layout = nullptr;
      check_lt(api.create_layout(&layout, each.type, each.rows, each.columns, each.leading), "describe a matrix");
      layouts.emplace_back(layout, api.destroy_layout);
      set_attribute(api.set_in_layout, layout, lt::kBatchCount, problem.batch);
      set_attribute(api.set_in_layout, layout, lt::kBatchStride, each.batch_stride);
    }
  }

  Owned<OpaqueMatmul> matmul{nullptr, cublas_lt().destroy_matmul};
  std::vector<Owned<OpaqueLayout>> layouts;
  std::optional<lt::Algorithm> algorithm;
};

// A device's cuBLASLt handle, and the algorithms that it has chosen. Holding the device's Stream is what locks it.
class BlasLt {
 public:
  // These are the sizes of workspace that NVIDIA advises.
  explicit BlasLt(int device)
      : workspace_bytes_(per_device<Context>(device).capability >= 90 ? int64_t{32} << 20 : int64_t{4} << 20),
        workspace_(allocate_uncounted(device, workspace_bytes_)) {
    const Current current(device);
    check_lt(cublas_lt().create(&handle_), "start");
  }

  bool can_multiply(const GemmProblem& problem) {
    return described(problem, address_of(workspace_.get())).algorithm.has_value();
  }

  void multiply(StreamHandle stream, const GemmProblem& problem, const std::array<Address, 3>& matrices, Address bias) {
    const GemmDescriptors& known = described(problem, bias);
    WEFT_CHECK(known.algorithm, "cuBLASLt: there is no algorithm for this matmul");

    static constexpr float kFloatOne = 1;
    static constexpr double kDoubleOne = 1;
    static constexpr double kZero = 0;  // Its first bytes are a float's zero too.
    const void* const one = problem.math == lt::kDoubleMath ? static_cast<const void*>(&kDoubleOne) : &kFloatOne;
    const auto pointer = [&](size_t matrix) { return reinterpret_cast<void*>(matrices.at(matrix)); };
    LayoutHandle result = known.layouts[2].get();
    check_lt(cublas_lt().multiply(handle_, known.matmul.get(), one, pointer(0), known.layouts[0].get(), pointer(1),
                                  known.layouts[1].get(), &kZero, pointer(2), result, pointer(2), result,
                                  &*known.algorithm, workspace_.get(), workspace_bytes_, stream),
             "multiply");
  }

 private:
  const GemmDescriptors& described(const GemmProblem& problem, Address bias) {
    constexpr size_t kMostKnownProblems = 4096;
    if (known_.size() > kMostKnownProblems) known_.clear();
    const auto [entry, is_new] = known_.try_emplace(problem, problem);
    GemmDescriptors& known = entry->second;
    if (problem.has_bias) set_attribute(cublas_lt().set_in_matmul, known.matmul.get(), lt::kBias, bias);
    if (is_new) known.algorithm = choose_algorithm(problem, known);
    return known;
  }

  std::optional<lt::Algorithm> choose_algorithm(const GemmProblem& problem, const GemmDescriptors& known) const {
    const CublasLt& api = cublas_lt();
    PreferenceHandle preference = nullptr;
    check_lt(api.create_preference(&preference), "describe a matmul");
    const Owned<OpaquePreference> owner(preference, api.destroy_preference);
    set_attribute(api.set_in_preference, preference, lt::kMostWorkspace, workspace_bytes_);
    // The other ways to split the inner dim would round each part's sum to 16 bits.
    if (problem.matrices[2].type == lt::kHalf || problem.matrices[2].type == lt::kBFloat)
      set_attribute(api.set_in_preference, preference, lt::kReductionSchemes, lt::kReducesInComputeType);
    for (int matrix = 0; matrix < 4; ++matrix)
      set_attribute(api.set_in_preference, preference, lt::kFirstAlignment + matrix,
                    problem.alignments.at(std::min(matrix, 2)));
    lt::Heuristic best{};
    int count = 0;
    LayoutHandle result = known.layouts[2].get();
    const Status status = api.choose_algorithms(handle_, known.matmul.get(), known.layouts[0].get(),
                                                known.layouts[1].get(), result, result, preference, 1, &best, &count);
    return status == 0 && count == 1 ? std::optional(best.algorithm) : std::nullopt;
  }

  int64_t workspace_bytes_;
  std::shared_ptr<std::byte> workspace_;
  BlasLtHandle handle_ = nullptr;
  std::map<GemmProblem, GemmDescriptors> known_;
};

class Gemm final : public LibraryCall {
 public:
  Gemm(const GemmProblem& problem, bool swaps_operands) : problem_(problem), swaps_operands_(swaps_operands) {}

  void launch(Stream& stream, std::span<const Address> arrays) const override {
    constexpr Address kFullAlignment = 256;
    const std::array matrices{arrays[swaps_operands_ ? 1 : 0], arrays[swaps_operands_ ? 0 : 1], arrays[2]};
    const Address bias = problem_.has_bias ? arrays[3] : 0;
    GemmProblem problem = problem_;
    for (size_t i = 0; i < matrices.size(); ++i)
      problem.alignments.at(i) = 1U << std::countr_zero(matrices.at(i) | kFullAlignment);
    if (problem.matrices[0].type == lt::kFloat && tf32_is_allowed) problem.math = lt::kTf32Math;
    per_device<BlasLt>(stream.device()).multiply(stream.handle(), problem, matrices, bias);
  }

 private:
  GemmProblem problem_;
  bool swaps_operands_;  // It computes the transpose of c, as b' a'.
};

}  // namespace

std::shared_ptr<const LibraryCall> gemm_for(int device, const MatmulShape& shape) {
  // Some algorithms put the batch along a dim of the grid that can be no longer.
  constexpr int64_t kLargestBatch = 65'535;
  if (std::max({shape.m, shape.n, shape.k}) > INT32_MAX || shape.batch > kLargestBatch) return nullptr;
  // cuBLASLt adds a bias to each column.
  const bool swaps = shape.has_bias || !leading_dimension(shape.m, shape.n, shape.c);
  const int64_t m = swaps ? shape.n : shape.m;
  const int64_t n = swaps ? shape.m : shape.n;
  const auto left = as_stored(shape.operand_dtype, m, shape.k, swaps ? transposed(shape.b) : shape.a);
  const auto right = as_stored(shape.operand_dtype, shape.k, n, swaps ? transposed(shape.a) : shape.b);
  const auto result = as_stored(shape.result_dtype, m, n, swaps ? transposed(shape.c) : shape.c);
  if (!left || !right || !result || result->order != kAsStored) return nullptr;
  const GemmProblem problem{
      .matrices = {*left, *right, *result},
      .batch = static_cast<int32_t>(shape.batch),
      .has_bias = shape.has_bias,
      .math = shape.operand_dtype == kFloat64 ? lt::kDoubleMath : lt::kFloatMath,
      .alignments = {shape.alignments[swaps ? 1 : 0], shape.alignments[swaps ? 0 : 1], shape.alignments[2]}};
  const Stream stream(device);
  return per_device<BlasLt>(device).can_multiply(problem) ? std::make_shared<Gemm>(problem, swaps) : nullptr;
}

bool allows_tf32() { return tf32_is_allowed; }

void set_allows_tf32(bool allows) { tf32_is_allowed = allows; }

}  // namespace weft::kernels::cuda
