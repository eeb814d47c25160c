// libcudnn: the graph API, for graphs of one 2-D convolution or one of its gradients.
#include <cstring>
#include <list>
#include <map>

#include "tests/cuda/mock/arrays.hpp"
#include "tests/cuda/mock/exports.hpp"

namespace mock {
namespace {

constexpr Status kBadParameter = 2000;
constexpr Status kNotSupported = 3000;
constexpr int64_t kWorkspaceBytes = 1000;

using Words = std::vector<int64_t>;

struct Handle {
  int device = 0;
  StreamHandle stream = nullptr;
};

struct Descriptor {
  const Words& operator[](int name) const {
    require(attributes.contains(name), "an attribute that is needed has not been set", kBadParameter);
    return attributes.at(name);
  }
  const Descriptor& part(int name) const {
    require(parts.contains(name), "a descriptor that is needed has not been set", kBadParameter);
    return *parts.at(name);
  }

  int kind = 0;
  bool is_finalized = false;
  std::map<int, Words> attributes{};
  std::map<int, std::shared_ptr<const Descriptor>> parts{};
};

Descriptor& descriptor_of(void* handle) { return *static_cast<Descriptor*>(handle); }

// What the heuristics list, in order: the numerical note of each engine, or -1. A caller must pass over some.
constexpr std::array kEngineNotes{
    dnn::kIsNondeterministic, dnn::kNarrowsInputs, dnn::kNarrowsSums, -1, dnn::kUsesTensorCores, -1};
constexpr int64_t kUnsupportedEngine = 3;

int type_of(int name) {
  const std::map<int, int> others{{dnn::kComputeType, dnn::kDataType},
                                  {dnn::kTensorType, dnn::kDataType},
                                  {dnn::kConvolutionMode, dnn::kConvolutionModeType},
                                  {dnn::kHeuristicMode, dnn::kHeuristicModeType},
                                  {dnn::kPlanHandle, dnn::kHandleType},
                                  {dnn::kGraphHandle, dnn::kHandleType},
                                  {dnn::kPackPointers, dnn::kPointerType},
                                  {dnn::kPackWorkspace, dnn::kPointerType}};
  return others.contains(name) ? others.at(name) : dnn::kIntegerType;
}

// An operation's attributes are numbered in a row from its alpha: beta, the convolution, W, X and Y.
class Operation {
 public:
  enum Array : uint8_t { kW, kX, kY };

  explicit Operation(const Descriptor& operation) : operation_(operation) {
    const std::map<int, std::pair<int, Array>> kinds{{dnn::kForward, {dnn::kForwardAlpha, kY}},
                                                     {dnn::kBackwardData, {dnn::kDataAlpha, kX}},
                                                     {dnn::kBackwardFilter, {dnn::kFilterAlpha, kW}}};
    std::tie(alpha_, result_) = kinds.at(operation.kind);
  }

  const Descriptor& tensor(int array) const { return operation_.part(alpha_ + 3 + array); }

  weft::ScalarType dtype() const {
    const std::map<int64_t, weft::ScalarType> known{{dnn::kFloat, weft::kFloat32},
                                                    {dnn::kDouble, weft::kFloat64},
                                                    {dnn::kHalf, weft::kFloat16},
                                                    {dnn::kBFloat, weft::kBFloat16}};
    return known.at(tensor(kW)[dnn::kTensorType][0]);
  }

  void check() const {
    const bool is_double = dtype() == weft::kFloat64;
    require(operation_[alpha_][0] == (is_double ? std::bit_cast<int64_t>(1.0) : std::bit_cast<int32_t>(1.0F)) &&
                operation_[alpha_ + 1][0] == 0,
            "the mock does not scale, and a scale has the type of the arithmetic", kBadParameter);
    require(convolution()[dnn::kComputeType][0] == (is_double ? dnn::kDouble : dnn::kFloat) &&
                convolution()[dnn::kConvolutionMode][0] == dnn::kCrossCorrelation &&
                convolution()[dnn::kSpatialDims][0] == 2,
            "the convolution is not one that the mock has", kNotSupported);
    for (const Array array : {kW, kX, kY}) {
      require(tensor(array)[dnn::kTensorType] == tensor(kW)[dnn::kTensorType], "the types differ", kNotSupported);
      require(dims(array).size() == 4 && std::ranges::min(dims(array)) > 0, "a tensor is empty, or has not four dims",
              kBadParameter);
    }
    require(dims(kX)[0] == dims(kY)[0] && dims(kW)[0] == dims(kY)[1] && dims(kX)[1] % dims(kW)[1] == 0 &&
                dims(kW)[0] % groups() == 0,
            "the channels or the batches do not agree", kBadParameter);
    for (const int axis : {0, 1}) {
      const int64_t before = convolution()[dnn::kPrePaddings].at(axis);
      const int64_t after = convolution()[dnn::kPostPaddings].at(axis);
      const int64_t span = ((dims(kW)[axis + 2] - 1) * convolution()[dnn::kDilations].at(axis)) + 1;
      require(before >= 0 && after >= 0 &&
                  dims(kY)[axis + 2] ==
                      ((before + dims(kX)[axis + 2] + after - span) / convolution()[dnn::kFilterStrides].at(axis)) + 1,
              "the output's size does not follow from the input's", kBadParameter);
    }
  }

  void run(int device, const std::array<const void*, 3>& starts, bool is_tf32) const {
    const auto array = [&](Array each) {
      return FloatArray(device, dtype(), starts.at(each), elements(each), is_tf32);
    };
    const std::array arrays{array(kW), array(kX), array(kY)};
    std::vector<double> sums(elements(result_));
    const FloatArray& first = arrays.at((result_ + 1) % 3);
    const FloatArray& second = arrays.at((result_ + 2) % 3);
    for_each_term([&](const std::array<int64_t, 3>& at) {
      sums[at.at(result_)] += first[at.at((result_ + 1) % 3)] * second[at.at((result_ + 2) % 3)];
    });
    for (int64_t i = 0; i < std::ssize(sums); ++i) arrays.at(result_).set(i, sums[i]);
  }

 private:
  const Descriptor& convolution() const { return operation_.part(alpha_ + 2); }
  const Words& dims(Array array) const { return tensor(array)[dnn::kTensorDims]; }
  int64_t groups() const { return dims(kX)[1] / dims(kW)[1]; }
  int64_t elements(Array array) const { return dims(array)[0] * tensor(array)[dnn::kTensorStrides][0]; }

  // Visits the positions in W, X and Y of each multiply-add.
  template <class Visit>
  void for_each_term(const Visit& visit) const {
    const std::array shapes{dims(kW), dims(kX), dims(kY)};
    const auto& [w, x, y] = shapes;
    const std::array strides{tensor(kW)[dnn::kTensorStrides], tensor(kX)[dnn::kTensorStrides],
                             tensor(kY)[dnn::kTensorStrides]};
    const auto position = [&](Array array, int64_t a, int64_t b, int64_t c, int64_t d) {
      const Words& own = strides.at(array);
      return (a * own[0]) + (b * own[1]) + (c * own[2]) + (d * own[3]);
    };
    const Words& padding = convolution()[dnn::kPrePaddings];
    const Words& stride = convolution()[dnn::kFilterStrides];
    const Words& dilation = convolution()[dnn::kDilations];
    const int64_t group_outputs = w[0] / groups();
    for (int64_t pixel = 0; pixel < y[0] * y[2] * y[3]; ++pixel) {
      const int64_t image = pixel / (y[2] * y[3]);
      const std::array out{pixel / y[3] % y[2], pixel % y[3]};
      for (int64_t offset = 0; offset < w[2] * w[3]; ++offset) {
        const int64_t row = (out[0] * stride[0]) + (offset / w[3] * dilation[0]) - padding[0];
        const int64_t column = (out[1] * stride[1]) + (offset % w[3] * dilation[1]) - padding[1];
        if (row < 0 || row >= x[2] || column < 0 || column >= x[3]) continue;
        for (int64_t output = 0; output < w[0]; ++output) {
          for (int64_t input = 0; input < w[1]; ++input)
            visit({position(kW, output, input, offset / w[3], offset % w[3]),
                   position(kX, image, (output / group_outputs * w[1]) + input, row, column),
                   position(kY, image, output, out[0], out[1])});
        }
      }
    }
  }

  Descriptor operation_;
  int alpha_ = 0;
  Array result_ = kY;
};

int64_t engine_of(const Descriptor& config) { return config[dnn::kConfigEngine][0]; }

void fill_in(void* handle, int kind, const Descriptor& contents) {
  Descriptor& empty = descriptor_of(handle);
  require(empty.kind == kind && !empty.is_finalized, "the descriptor to fill in is of another kind, or is finalized",
          kBadParameter);
  empty = contents;
  empty.kind = kind;
}

}  // namespace
}  // namespace mock

// NOLINTNEXTLINE(google-build-using-namespace): the exported functions must be global.
using namespace mock;

// NOLINTBEGIN(readability-identifier-naming): the names are NVIDIA's.
extern "C" {

Status cudnnCreate(CudnnHandle* handle) {
  static auto* const handles = new std::list<Handle>();
  return answer(__func__, [&] {
    require_no_capture();
    *handle = reinterpret_cast<CudnnHandle>(&handles->emplace_back(Handle{.device = current_device()}));
  });
}

const char* cudnnGetErrorString(Status /*status*/) { return "refused by the mock cuDNN"; }

Status cudnnSetStream(CudnnHandle handle, StreamHandle stream) {
  return answer(__func__, [&] { reinterpret_cast<Handle*>(handle)->stream = stream; });
}

Status cudnnBackendCreateDescriptor(int kind, void** descriptor) {
  return answer(__func__, [&] { *descriptor = new Descriptor{.kind = kind}; });
}

Status cudnnBackendDestroyDescriptor(void* descriptor) {
  return answer(__func__, [&] { delete &descriptor_of(descriptor); });
}

Status cudnnBackendSetAttribute(void* handle, int name, int type, int64_t count, const void* values) {
  return answer(__func__, [&] {
    Descriptor& descriptor = descriptor_of(handle);
    require(!descriptor.is_finalized && count > 0, "the descriptor is finalized, or there are no values",
            kBadParameter);
    if (type == dnn::kDescriptorType) {
      const Descriptor& part = descriptor_of(*static_cast<void* const*>(values));
      require(part.is_finalized && count == 1, "the part is not finalized", kBadParameter);
      descriptor.parts[name] = std::make_shared<Descriptor>(part);
      return;
    }
    const bool is_scale = type == dnn::kFloatType || type == dnn::kDoubleType;
    require(is_scale || type == type_of(name), "the attribute has another type", kBadParameter);
    const std::array short_types{dnn::kDataType, dnn::kConvolutionModeType, dnn::kHeuristicModeType, dnn::kFloatType};
    const size_t bytes = std::ranges::count(short_types, type) > 0 ? 4 : 8;
    Words& words = descriptor.attributes[name] = Words(count);
    for (int64_t i = 0; i < count; ++i)
      std::memcpy(&words[i], static_cast<const std::byte*>(values) + (i * bytes), bytes);
  });
}

Status cudnnBackendFinalize(void* handle) {
  return answer(__func__, [&] {
    Descriptor& descriptor = descriptor_of(handle);
    if (descriptor.kind == dnn::kOperationGraph) Operation(descriptor.part(dnn::kGraphOperations)).check();
    if (descriptor.kind == dnn::kExecutionPlan) {
      require_no_capture();
      require(engine_of(descriptor.part(dnn::kPlanConfig)) != kUnsupportedEngine, "", kNotSupported);
    }
    descriptor.is_finalized = true;
  });
}

Status cudnnBackendGetAttribute(void* handle, int name, int type, int64_t room, int64_t* count, void* values) {
  return answer(__func__, [&] {
    Descriptor descriptor = descriptor_of(handle);
    require(descriptor.is_finalized && room > 0, "the descriptor is not finalized, or there is no room", kBadParameter);
    *count = 1;
    if (name == dnn::kHeuristicResults && type == dnn::kDescriptorType) {
      *count = std::min(room, std::ssize(kEngineNotes));
      for (int64_t engine = 0; engine < *count; ++engine) {
        descriptor.attributes[dnn::kConfigEngine] = {engine};
        fill_in(static_cast<void**>(values)[engine], dnn::kEngineConfig, descriptor);
      }
    } else if (name == dnn::kConfigEngine && type == dnn::kDescriptorType) {
      fill_in(*static_cast<void**>(values), dnn::kEngine, descriptor);
    } else if (name == dnn::kNumericalNotes && type == dnn::kNumericalNoteType) {
      const int note = *static_cast<int*>(values) = kEngineNotes.at(engine_of(descriptor));
      *count = note < 0 ? 0 : 1;
    } else {
      require(name == dnn::kPlanWorkspace && type == dnn::kIntegerType, "the attribute is not one that it has",
              kBadParameter);
      *static_cast<int64_t*>(values) = kWorkspaceBytes;
    }
  });
}

Status cudnnBackendExecute(CudnnHandle given, void* plan, void* variant_pack) {
  return answer(__func__, [&] {
    const Handle handle = *reinterpret_cast<Handle*>(given);
    const Descriptor& pack = descriptor_of(variant_pack);
    require(handle.device == current_device() && descriptor_of(plan).is_finalized && pack.is_finalized,
            "the handle is not the current context's, or a descriptor is not finalized", kBadParameter);
    const Descriptor& config = descriptor_of(plan).part(dnn::kPlanConfig);
    require(engine_of(config) > kUnsupportedEngine, "the engine is less accurate or repeatable than weft promises",
            kBadParameter);
    require(bytes_at(handle.device, pack[dnn::kPackWorkspace][0], kWorkspaceBytes) != nullptr,
            "the workspace is too small", kBadParameter);
    const Operation operation(config.part(dnn::kHeuristicGraph).part(dnn::kGraphOperations));
    std::array<const void*, 3> starts{};
    for (int array = 0; array < 3; ++array) {
      const Descriptor& tensor = operation.tensor(array);
      const Words& ids = pack[dnn::kPackIds];
      const int64_t start =
          pack[dnn::kPackPointers].at(std::ranges::find(ids, tensor[dnn::kTensorId][0]) - ids.begin());
      require(start % tensor[dnn::kTensorAlignment][0] == 0, "a tensor is less aligned than was promised",
              kBadParameter);
      starts.at(array) = reinterpret_cast<const void*>(start);
    }
    if (!setting("MOCK_CUDA_NO_WORK").empty()) return;
    const bool is_tf32 = kEngineNotes.at(engine_of(config)) == dnn::kUsesTensorCores;
    stream_of(handle.stream).add([=] { operation.run(handle.device, starts, is_tf32); });
  });
}
}
// NOLINTEND(readability-identifier-naming)
