// A training problem's sizes and tensors. This folder keeps to libtorch's API, so it builds against either library.
#pragma once

#include <torch/torch.h>

#include <functional>
#include <map>
#include <random>
#include <string>
#include <vector>

namespace peers {

using torch::Tensor;
using Sizes = std::vector<int64_t>;

// Steps take these batches in turn.
constexpr int kBatches = 4;

struct Interval {
  float low = -1;
  float high = 1;
};

struct Affine {
  Tensor weight;
  Tensor bias;

  Tensor operator()(const Tensor& x) const { return torch::linear(x, weight, bias); }
};

// Its numbers come from the standard library, so they are the same in both builds.
class Problem {
 public:
  // Such as "lstm" or "lstm:batch=3:steps=200". With "cuda=1", its tensors are on the GPU.
  explicit Problem(const std::string& description);

  const std::string& model() const { return model_; }
  torch::Device device() const { return is_on_gpu_ ? torch::kCUDA : torch::kCPU; }
  int64_t size(const std::string& name, int64_t usual);
  // Throws if the description sets a size that the model has not asked for.
  void check_sizes_are_used() const;

  Tensor parameter(const std::string& name, const Sizes& shape, Interval range);
  Affine affine(const std::string& name, int64_t inputs, int64_t outputs);
  Tensor constant(const std::string& name, const Sizes& shape);
  std::vector<Tensor> batches(const std::string& name, const Sizes& shape, Interval range = {});
  std::vector<Tensor> labels(const std::string& name, const Sizes& shape, int64_t classes);
  const std::vector<Tensor>& parameters() const { return parameters_; }

  // Models pass their activations through this, as a program would that gives each a name.
  Tensor named(Tensor activation);
  void keep_named_tensors(bool keeps) { keeps_named_ = keeps; }
  void drop_named_tensors() { named_.clear(); }

  // For the Python peers: each tensor's bytes in a file, and an index.json.
  void save(const std::string& folder) const;

 private:
  struct Entry {
    std::string role;
    std::string name;
    Tensor tensor;
  };

  Tensor draw(const Sizes& shape, Interval range);

  std::string model_;
  std::map<std::string, int64_t> given_sizes_;
  std::map<std::string, int64_t> sizes_;
  std::mt19937 random_{1};
  std::vector<Entry> entries_;
  std::vector<Tensor> parameters_;
  std::vector<Tensor> named_;
  bool keeps_named_ = false;
  bool is_on_gpu_ = false;
};

// The loss on one of the batches. It refers to its problem.
using Loss = std::function<Tensor(int batch)>;

// Throws if there is no such model.
Loss make_model(Problem& problem);

}  // namespace peers
