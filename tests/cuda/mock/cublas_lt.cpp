// libcublasLt: column-major matmuls, with the checks that its manual lists.
#include <cstring>
#include <list>
#include <map>

#include "tests/cuda/mock/arrays.hpp"
#include "tests/cuda/mock/exports.hpp"

namespace mock {
namespace {

constexpr Status kLtInvalidValue = 7;
constexpr Status kLtNotSupported = 15;

// Each attribute has a fixed size and a default.
class Attributes {
 public:
  struct Attribute {
    size_t bytes = 0;
    int64_t value = 0;
  };

  Attributes(std::initializer_list<std::pair<const int, Attribute>> known) : known_(known) {}

  void set(int name, const void* value, size_t bytes) {
    const auto found = known_.find(name);
    require(found != known_.end() && found->second.bytes == bytes, "the attribute is unknown, or has another size",
            kLtInvalidValue);
    found->second.value = 0;
    std::memcpy(&found->second.value, value, bytes);
  }
  int64_t operator[](int name) const { return known_.at(name).value; }

 private:
  std::map<int, Attribute> known_;
};

struct Matmul {
  int math = 0;
  int scale_type = 0;
  Attributes attributes{{lt::kLeftOrder, {4, kAsStored}},
                        {lt::kRightOrder, {4, kAsStored}},
                        {lt::kEpilogue, {4, 1}},
                        {lt::kBias, {8, 0}}};
};

struct Layout {
  weft::ScalarType dtype = weft::kFloat32;
  int64_t rows = 0, columns = 0, leading = 0;
  Attributes attributes{{lt::kBatchCount, {4, 1}}, {lt::kBatchStride, {8, 0}}};

  int64_t count() const { return attributes[lt::kBatchCount]; }
  int64_t position(int64_t matrix, int64_t row, int64_t column) const {
    return (matrix * attributes[lt::kBatchStride]) + (column * leading) + row;
  }
  int64_t elements() const { return position(count() - 1, rows - 1, columns - 1) + 1; }
  Layout after(int64_t order) const { return order == kTransposed ? Layout{dtype, columns, rows} : *this; }
};

struct Preference {
  Attributes attributes{{lt::kMostWorkspace, {8, 0}},        {lt::kReductionSchemes, {4, 7}},
                        {lt::kFirstAlignment, {4, 256}},     {lt::kFirstAlignment + 1, {4, 256}},
                        {lt::kFirstAlignment + 2, {4, 256}}, {lt::kFirstAlignment + 3, {4, 256}}};
};

template <class T, class Handle>
T& object_of(Handle handle) {
  require(handle != nullptr, "a descriptor is null", kLtInvalidValue);
  return *reinterpret_cast<T*>(handle);
}

weft::ScalarType dtype_of(int type) {
  const std::map<int, weft::ScalarType> known{{lt::kFloat, weft::kFloat32},
                                              {lt::kDouble, weft::kFloat64},
                                              {lt::kHalf, weft::kFloat16},
                                              {lt::kBFloat, weft::kBFloat16}};
  require(known.contains(type), "the type is not known", kLtInvalidValue);
  return known.at(type);
}

void check_problem(BlasLtHandle handle, const Matmul& matmul, const Layout& a, const Layout& b, const Layout& d) {
  require(object_of<int>(handle) == current_device(), "the handle is not the current context's", kLtInvalidValue);
  const Layout left = a.after(matmul.attributes[lt::kLeftOrder]);
  const Layout right = b.after(matmul.attributes[lt::kRightOrder]);
  require(left.rows == d.rows && left.columns == right.rows && right.columns == d.columns && a.count() == d.count() &&
              b.count() == d.count(),
          "the shapes do not agree", kLtInvalidValue);
  require(d.count() == 1 || d.attributes[lt::kBatchStride] != 0, "the results overlap", kLtInvalidValue);
  const bool is_double = a.dtype == weft::kFloat64;
  const bool is_widened = elementSize(a.dtype) == 2 && d.dtype == weft::kFloat32;
  const bool has_math = matmul.math == (is_double ? lt::kDoubleMath : lt::kFloatMath) ||
                        (matmul.math == lt::kTf32Math && a.dtype == weft::kFloat32);
  require(a.dtype == b.dtype && (d.dtype == a.dtype || is_widened) && has_math &&
              matmul.scale_type == (is_double ? lt::kDouble : lt::kFloat),
          "the manual does not list these types", kLtNotSupported);
}

double scale_at(const void* scale, const Matmul& matmul) {
  return weft::kernels::read_element<double>(dtype_of(matmul.scale_type), scale);
}

void multiply(int device, const Matmul& matmul, const std::array<Layout, 3>& layouts,
              const std::array<const void*, 3>& starts) {
  const auto array = [&](size_t i) {
    return FloatArray(device, layouts.at(i).dtype, starts.at(i), layouts.at(i).elements(),
                      matmul.math == lt::kTf32Math);
  };
  const std::array arrays{array(0), array(1), array(2)};
  const std::array orders{matmul.attributes[lt::kLeftOrder], matmul.attributes[lt::kRightOrder]};
  const Layout& d = layouts[2];
  std::optional<FloatArray> bias;
  if (matmul.attributes[lt::kEpilogue] == lt::kAddsBias)
    bias.emplace(device, d.dtype, reinterpret_cast<const void*>(matmul.attributes[lt::kBias]), d.rows);
  const int64_t inner = layouts[0].after(orders[0]).columns;
  for (int64_t point = 0; point < d.count() * d.rows * d.columns; ++point) {
    const int64_t matrix = point / (d.rows * d.columns);
    const int64_t row = point % d.rows;
    const int64_t column = point / d.rows % d.columns;
    const int64_t left =
        orders[0] == kTransposed ? layouts[0].position(matrix, 0, row) : layouts[0].position(matrix, row, 0);
    const int64_t right =
        orders[1] == kTransposed ? layouts[1].position(matrix, column, 0) : layouts[1].position(matrix, 0, column);
    const int64_t left_step = orders[0] == kTransposed ? 1 : layouts[0].leading;
    const int64_t right_step = orders[1] == kTransposed ? layouts[1].leading : 1;
    double sum = bias ? (*bias)[row] : 0;
    for (int64_t i = 0; i < inner; ++i) sum += arrays[0][left + (i * left_step)] * arrays[1][right + (i * right_step)];
    arrays[2].set(d.position(matrix, row, column), sum);
  }
}

}  // namespace
}  // namespace mock

// NOLINTNEXTLINE(google-build-using-namespace): the exported functions must be global.
using namespace mock;

// NOLINTBEGIN(readability-identifier-naming): the names are NVIDIA's.
extern "C" {

Status cublasLtCreate(BlasLtHandle* handle) {
  static auto* const devices = new std::list<int>();
  return answer(__func__, [&] {
    require_no_capture();
    *handle = reinterpret_cast<BlasLtHandle>(&devices->emplace_back(current_device()));
  });
}

const char* cublasLtGetStatusString(Status /*status*/) { return "refused by the mock cuBLASLt"; }

Status cublasLtMatmulDescCreate(MatmulHandle* matmul, int math, int scale_type) {
  return answer(__func__,
                [&] { *matmul = reinterpret_cast<MatmulHandle>(new Matmul{.math = math, .scale_type = scale_type}); });
}

Status cublasLtMatmulDescSetAttribute(MatmulHandle matmul, int name, const void* value, size_t bytes) {
  return answer(__func__, [&] { object_of<Matmul>(matmul).attributes.set(name, value, bytes); });
}

Status cublasLtMatmulDescDestroy(MatmulHandle matmul) {
  return answer(__func__, [&] { delete &object_of<Matmul>(matmul); });
}

Status cublasLtMatrixLayoutCreate(LayoutHandle* layout, int type, uint64_t rows, uint64_t columns, int64_t leading) {
  return answer(__func__, [&] {
    require(rows > 0 && columns > 0 && std::cmp_greater_equal(leading, rows),
            "an extent or the leading dimension is too small", kLtInvalidValue);
    *layout = reinterpret_cast<LayoutHandle>(
        new Layout{dtype_of(type), static_cast<int64_t>(rows), static_cast<int64_t>(columns), leading});
  });
}

Status cublasLtMatrixLayoutSetAttribute(LayoutHandle layout, int name, const void* value, size_t bytes) {
  return answer(__func__, [&] { object_of<Layout>(layout).attributes.set(name, value, bytes); });
}

Status cublasLtMatrixLayoutDestroy(LayoutHandle layout) {
  return answer(__func__, [&] { delete &object_of<Layout>(layout); });
}

Status cublasLtMatmulPreferenceCreate(PreferenceHandle* preference) {
  return answer(__func__, [&] { *preference = reinterpret_cast<PreferenceHandle>(new Preference()); });
}

Status cublasLtMatmulPreferenceSetAttribute(PreferenceHandle preference, int name, const void* value, size_t bytes) {
  return answer(__func__, [&] { object_of<Preference>(preference).attributes.set(name, value, bytes); });
}

Status cublasLtMatmulPreferenceDestroy(PreferenceHandle preference) {
  return answer(__func__, [&] { delete &object_of<Preference>(preference); });
}

// The algorithm needs all the alignment and workspace that it was promised.
Status cublasLtMatmulAlgoGetHeuristic(BlasLtHandle handle, MatmulHandle matmul, LayoutHandle a, LayoutHandle b,
                                      LayoutHandle c, LayoutHandle d, PreferenceHandle preference, int wanted,
                                      lt::Heuristic* results, int* count) {
  return answer(__func__, [&] {
    require(c == d && wanted > 0, "the mock works only in place", kLtInvalidValue);
    check_problem(handle, object_of<Matmul>(matmul), object_of<Layout>(a), object_of<Layout>(b), object_of<Layout>(d));
    const Attributes& promised = object_of<Preference>(preference).attributes;
    *results = {};
    results->workspace_bytes = results->algorithm.words[4] = promised[lt::kMostWorkspace];
    for (int matrix = 0; matrix < 4; ++matrix)
      results->algorithm.words.at(matrix) = promised[lt::kFirstAlignment + matrix];
    const bool is_thin = object_of<Layout>(d).rows == 1;
    *count = is_thin && object_of<Matmul>(matmul).attributes[lt::kEpilogue] == lt::kAddsBias ? 0 : 1;
  });
}

Status cublasLtMatmul(BlasLtHandle handle, MatmulHandle described, const void* alpha, const void* a,
                      LayoutHandle a_layout, const void* b, LayoutHandle b_layout, const void* beta, const void* c,
                      LayoutHandle /*c_layout*/, void* d, LayoutHandle d_layout, const lt::Algorithm* algorithm,
                      void* workspace, size_t workspace_bytes, StreamHandle stream) {
  return answer(__func__, [&] {
    const Matmul& matmul = object_of<Matmul>(described);
    const std::array layouts{object_of<Layout>(a_layout), object_of<Layout>(b_layout), object_of<Layout>(d_layout)};
    check_problem(handle, matmul, layouts[0], layouts[1], layouts[2]);
    require(scale_at(alpha, matmul) == 1 && scale_at(beta, matmul) == 0, "the mock does not scale", kLtInvalidValue);
    for (size_t i = 0; const void* const start : {a, b, c, static_cast<const void*>(d)})
      require(reinterpret_cast<Address>(start) % algorithm->words.at(i++) == 0,
              "a matrix is misaligned for the algorithm", kLtNotSupported);
    require(matmul.attributes[lt::kBias] % 16 == 0, "the bias is misaligned", kLtNotSupported);
    const auto scratch = reinterpret_cast<Address>(workspace);
    require(scratch % 256 == 0 && workspace_bytes >= algorithm->words[4] &&
                bytes_at(current_device(), scratch, workspace_bytes) != nullptr,
            "the workspace is misaligned, too small, or not the device's", kLtInvalidValue);
    if (!setting("MOCK_CUDA_NO_WORK").empty()) return;
    stream_of(stream).add([=, device = current_device()] { multiply(device, matmul, layouts, {a, b, d}); });
  });
}
}
// NOLINTEND(readability-identifier-naming)
