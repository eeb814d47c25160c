// Transforms, for a data set's `map`.
#pragma once

#include <functional>
#include <vector>

#include "weft/data/example.hpp"
#include "weft/ops/creation.hpp"
#include "weft/ops/functions.hpp"

namespace weft::data::transforms {

/// Changes a whole batch.
template <class InputBatch, class OutputBatch>
class BatchTransform {
 public:
  using InputBatchType = InputBatch;
  using OutputBatchType = OutputBatch;

  virtual ~BatchTransform() = default;
  virtual OutputBatch apply_batch(InputBatch batch) = 0;
};

/// Changes each example.
template <class Input, class Output>
class Transform : public BatchTransform<std::vector<Input>, std::vector<Output>> {
 public:
  using InputType = Input;
  using OutputType = Output;

  virtual Output apply(Input input) = 0;

  std::vector<Output> apply_batch(std::vector<Input> batch) override {
    std::vector<Output> results;
    results.reserve(batch.size());
    for (Input& each : batch) results.push_back(apply(std::move(each)));
    return results;
  }
};

/// Changes each example's data, and leaves its target.
template <class Target = Tensor>
class TensorTransform : public Transform<Example<Tensor, Target>, Example<Tensor, Target>> {
 public:
  virtual Tensor operator()(Tensor input) = 0;

  Example<Tensor, Target> apply(Example<Tensor, Target> example) override {
    example.data = (*this)(std::move(example.data));
    return example;
  }
};

/// These three are the classes above, made from a function.
template <class InputBatch, class OutputBatch = InputBatch>
class BatchLambda : public BatchTransform<InputBatch, OutputBatch> {
 public:
  explicit BatchLambda(std::function<OutputBatch(InputBatch)> function) : function_(std::move(function)) {}
  OutputBatch apply_batch(InputBatch batch) override { return function_(std::move(batch)); }

 private:
  std::function<OutputBatch(InputBatch)> function_;
};

template <class Input, class Output = Input>
class Lambda : public Transform<Input, Output> {
 public:
  explicit Lambda(std::function<Output(Input)> function) : function_(std::move(function)) {}
  Output apply(Input input) override { return function_(std::move(input)); }

 private:
  std::function<Output(Input)> function_;
};

template <class Target = Tensor>
class TensorLambda : public TensorTransform<Target> {
 public:
  explicit TensorLambda(std::function<Tensor(Tensor)> function) : function_(std::move(function)) {}
  Tensor operator()(Tensor input) override { return function_(std::move(input)); }

 private:
  std::function<Tensor(Tensor)> function_;
};

/// Subtracts a mean from each channel of [C, H, W], and divides by a deviation. One number serves every channel.
template <class Target = Tensor>
struct Normalize : TensorTransform<Target> {
  Normalize(ArrayRef<double> means, ArrayRef<double> deviations)
      : mean(tensor(means, kFloat32).view({-1, 1, 1})), stddev(tensor(deviations, kFloat32).view({-1, 1, 1})) {}

  Tensor operator()(Tensor input) override { return input.sub(mean).div(stddev); }

  Tensor mean;
  Tensor stddev;
};

/// Makes one example of a batch's many.
template <class Single, class Batch = std::vector<Single>>
using Collation = BatchTransform<Batch, Single>;
template <class Single, class Batch = std::vector<Single>>
using Collate = BatchLambda<Batch, Single>;

/// Stacks the examples' data, and their targets.
template <class Single = Example<>>
struct Stack : Collation<Single> {
  Single apply_batch(std::vector<Single> examples) override {
    const auto stacked = [&](auto member) {
      std::vector<Tensor> rows;
      rows.reserve(examples.size());
      for (Single& example : examples) rows.push_back(std::move(example.*member));
      return stack(rows);
    };
    if constexpr (std::is_void_v<typename Single::TargetType>) {
      return stacked(&Single::data);
    } else {
      return {stacked(&Single::data), stacked(&Single::target)};
    }
  }
};

}  // namespace weft::data::transforms
