#include "kernels/cuda/convolution.hpp"

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "weft/error.hpp"

namespace weft::kernels::cuda {
namespace {

// Each array's id in a graph is its position, from 1.
constexpr std::array<int64_t, 3> kArrayIds{1, 2, 3};

void check_cudnn(Status status, std::string_view action) {
  WEFT_CHECK(status == 0, "cuDNN: cannot ", action, ": ", cudnn()->error_string(status));
}

// Any object of the graph API. Its attributes are set, then it is finalized, and then they can be read.
class Descriptor {
 public:
  explicit Descriptor(int kind) {
    void* made = nullptr;
    check_cudnn(cudnn()->create_descriptor(kind, &made), "make a descriptor");
    handle_.reset(made, cudnn()->destroy_descriptor);
  }

  void* handle() const { return handle_.get(); }

  template <class T, size_t kCount>
  Descriptor& set(int attribute, int type, const std::array<T, kCount>& values) {
    check_cudnn(cudnn()->set(handle(), attribute, type, kCount, static_cast<const void*>(values.data())),
                "describe a convolution");
    return *this;
  }
  template <class T>
  Descriptor& set(int attribute, int type, T value) {
    return set(attribute, type, std::array{value});
  }
  Descriptor& set(int attribute, const Descriptor& part) {
    parts_.push_back(part);
    return set(attribute, dnn::kDescriptorType, part.handle());
  }

  bool try_to_finalize() const { return cudnn()->finalize(handle()) == 0; }
  Descriptor finalized() const {
    check_cudnn(cudnn()->finalize(handle()), "describe a convolution");
    return *this;
  }

  template <class T>
  std::vector<T> get(int attribute, int type, std::vector<T> values) const {
    int64_t count = 0;
    check_cudnn(cudnn()->get(handle(), attribute, type, std::ssize(values), &count, static_cast<void*>(values.data())),
                "choose an engine");
    values.resize(std::min(count, std::ssize(values)));
    return values;
  }

  // cuDNN fills in descriptors that its caller has made.
  std::vector<Descriptor> get_parts(int attribute, int kind, size_t most) const {
    std::vector<Descriptor> parts;
    std::vector<void*> handles(most);
    for (void*& each : handles) each = parts.emplace_back(kind).handle();
    parts.erase(parts.begin() + std::ssize(get(attribute, dnn::kDescriptorType, handles)), parts.end());
    for (Descriptor& part : parts) part.parts_.push_back(*this);
    return parts;
  }

 private:
  std::vector<Descriptor> parts_;  // Those that it may refer to, which must outlive it.
  std::shared_ptr<void> handle_;
};

int cudnn_type(ScalarType dtype) {
  switch (dtype) {
    case kFloat16: return dnn::kHalf;
    case kBFloat16: return dnn::kBFloat;
    case kFloat64: return dnn::kDouble;
    default: return dnn::kFloat;
  }
}

// cuDNN lists the dims as NCHW, whatever their strides are.
Descriptor tensor_of(const ConvolutionProblem& problem, size_t array) {
  const auto [count, height, width, channels] = problem.shapes.at(array);
  return Descriptor(dnn::kTensor)
      .set(dnn::kTensorType, dnn::kDataType, cudnn_type(problem.dtype))
      .set(dnn::kTensorDims, dnn::kIntegerType, std::array{count, channels, height, width})
      .set(dnn::kTensorStrides, dnn::kIntegerType,
           std::array{height * width * channels, int64_t{1}, width * channels, channels})
      .set(dnn::kTensorId, dnn::kIntegerType, kArrayIds.at(array))
      .set(dnn::kTensorAlignment, dnn::kIntegerType, problem.alignments.at(array))
      .finalized();
}

// Each of the three operations has its own names for the same attributes.
struct OperationNames {
  int kind, alpha, beta, convolution;
  std::array<int, 3> arrays;
};

// By the array that is computed.
constexpr std::array<OperationNames, 3> kOperations{{{dnn::kBackwardData,
                                                      dnn::kDataAlpha,
                                                      dnn::kDataBeta,
                                                      dnn::kDataConvolution,
                                                      {dnn::kDataX, dnn::kDataW, dnn::kDataY}},
                                                     {dnn::kBackwardFilter,
                                                      dnn::kFilterAlpha,
                                                      dnn::kFilterBeta,
                                                      dnn::kFilterConvolution,
                                                      {dnn::kFilterX, dnn::kFilterW, dnn::kFilterY}},
                                                     {dnn::kForward,
                                                      dnn::kForwardAlpha,
                                                      dnn::kForwardBeta,
                                                      dnn::kForwardConvolution,
                                                      {dnn::kForwardX, dnn::kForwardW, dnn::kForwardY}}}};

Descriptor operation_of(const ConvolutionProblem& problem) {
  const bool is_double = problem.dtype == kFloat64;
  const OperationNames& names = kOperations.at(static_cast<size_t>(problem.result));
  Descriptor operation(names.kind);
  operation.set(names.convolution, Descriptor(dnn::kConvolution)
                                       .set(dnn::kComputeType, dnn::kDataType, is_double ? dnn::kDouble : dnn::kFloat)
                                       .set(dnn::kConvolutionMode, dnn::kConvolutionModeType, dnn::kCrossCorrelation)
                                       .set(dnn::kSpatialDims, dnn::kIntegerType, int64_t{2})
                                       .set(dnn::kPrePaddings, dnn::kIntegerType, problem.padding)
                                       .set(dnn::kPostPaddings, dnn::kIntegerType, problem.padding)
                                       .set(dnn::kDilations, dnn::kIntegerType, problem.dilation)
                                       .set(dnn::kFilterStrides, dnn::kIntegerType, problem.stride)
                                       .finalized());
  for (size_t array = 0; array < names.arrays.size(); ++array)
    operation.set(names.arrays.at(array), tensor_of(problem, array));
  if (is_double)
    return operation.set(names.alpha, dnn::kDoubleType, 1.0).set(names.beta, dnn::kDoubleType, 0.0).finalized();
  return operation.set(names.alpha, dnn::kFloatType, 1.0F).set(names.beta, dnn::kFloatType, 0.0F).finalized();
}

bool keeps_promised_numerics(const Descriptor& config, const ConvolutionProblem& problem) {
  constexpr size_t kMostNotes = 32;
  const Descriptor engine = config.get_parts(dnn::kConfigEngine, dnn::kEngine, 1).at(0);
  return std::ranges::none_of(
      engine.get(dnn::kNumericalNotes, dnn::kNumericalNoteType, std::vector<int>(kMostNotes)), [&](int note) {
        if (note == dnn::kUsesTensorCores) return problem.dtype == kFloat32 && !problem.allows_tf32;
        return note == dnn::kNarrowsInputs || note == dnn::kNarrowsSums || note == dnn::kIsNondeterministic;
      });
}

class PlannedConvolution final : public LibraryCall {
 public:
  PlannedConvolution(CudnnHandle handle, Descriptor plan) : handle_(handle), plan_(std::move(plan)) {}

  void launch(Stream& stream, std::span<const Address> arrays) const override {
    const Descriptor pack = Descriptor(dnn::kVariantPack)
                                .set(dnn::kPackPointers, dnn::kPointerType, std::array{arrays[0], arrays[1], arrays[2]})
                                .set(dnn::kPackIds, dnn::kIntegerType, kArrayIds)
                                .set(dnn::kPackWorkspace, dnn::kPointerType, arrays[3])
                                .finalized();
    check_cudnn(cudnn()->set_stream(handle_, stream.handle()), "set the stream");
    check_cudnn(cudnn()->execute(handle_, plan_.handle(), pack.handle()), "convolve");
  }

 private:
  CudnnHandle handle_;
  Descriptor plan_;
};

// cuDNN refuses empty arrays. A sum over an empty batch is zeros.
class EmptyConvolution final : public LibraryCall {
 public:
  EmptyConvolution(size_t result, int64_t bytes) : result_(result), bytes_(bytes) {}

  void launch(Stream& stream, std::span<const Address> arrays) const override {
    if (bytes_ > 0) stream.clear(arrays[result_], bytes_);
  }

 private:
  size_t result_;
  int64_t bytes_;
};

// A device's cuDNN handle, and the plans that it has made. Holding the device's Stream is what locks it.
class ConvolutionPlanner {
 public:
  explicit ConvolutionPlanner(int device) : device_(device) { check_cudnn(cudnn()->create(&handle_), "start"); }

  ConvolutionCall find_or_plan(const ConvolutionProblem& problem) {
    constexpr size_t kMostKnownProblems = 4096;
    if (const auto known = known_.find(problem); known != known_.end()) return known->second;
    // Queued work may still use a plan's kernels.
    if (known_.size() == kMostKnownProblems) destroy_later(device_, [unused = std::exchange(known_, {})] {});
    return known_.emplace(problem, plan(problem)).first->second;
  }

 private:
  // The heuristics may list an engine that then turns out not to support the problem.
  ConvolutionCall plan(const ConvolutionProblem& problem) const {
    constexpr size_t kMostEngines = 256;
    const Descriptor graph = Descriptor(dnn::kOperationGraph)
                                 .set(dnn::kGraphOperations, operation_of(problem))
                                 .set(dnn::kGraphHandle, dnn::kHandleType, handle_)
                                 .finalized();
    for (const int mode : {dnn::kFastestEngines, dnn::kFallbackEngines}) {
      Descriptor heuristics(dnn::kHeuristics);
      heuristics.set(dnn::kHeuristicGraph, graph).set(dnn::kHeuristicMode, dnn::kHeuristicModeType, mode);
      if (!heuristics.try_to_finalize()) continue;
      for (const Descriptor& config : heuristics.get_parts(dnn::kHeuristicResults, dnn::kEngineConfig, kMostEngines)) {
        if (!keeps_promised_numerics(config, problem)) continue;
        Descriptor plan(dnn::kExecutionPlan);
        if (!plan.set(dnn::kPlanHandle, dnn::kHandleType, handle_).set(dnn::kPlanConfig, config).try_to_finalize())
          continue;
        return {.call = std::make_shared<PlannedConvolution>(handle_, plan),
                .workspace_bytes = plan.get(dnn::kPlanWorkspace, dnn::kIntegerType, std::vector<int64_t>(1)).at(0)};
      }
    }
    fail(
        "cuDNN has no deterministic engine for this convolution; weft::cuda::set_cudnn_enabled(false) does without it");
  }

  int device_;
  CudnnHandle handle_ = nullptr;
  std::map<ConvolutionProblem, ConvolutionCall> known_;
};

}  // namespace

ConvolutionCall convolution_for(int device, const ConvolutionProblem& problem) {
  const auto elements = [](const std::array<int64_t, 4>& shape) { return shape[0] * shape[1] * shape[2] * shape[3]; };
  if (std::ranges::count(problem.shapes, 0, elements) > 0) {
    const auto result = static_cast<size_t>(problem.result);
    return {.call = std::make_shared<EmptyConvolution>(
                result, elements(problem.shapes.at(result)) * elementSize(problem.dtype))};
  }
  const Stream stream(device);
  return per_device<ConvolutionPlanner>(device).find_or_plan(problem);
}

}  // namespace weft::kernels::cuda
