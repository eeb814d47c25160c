#include "benchmarks/peers/problem.hpp"

#include <cmath>
#include <fstream>
#include <nlohmann/json.hpp>
#include <sstream>
#include <stdexcept>

namespace peers {

Problem::Problem(const std::string& description) {
  std::istringstream fields(description);
  std::getline(fields, model_, ':');
  for (std::string field; std::getline(fields, field, ':');) {
    const size_t sign = field.find('=');
    if (sign == std::string::npos) throw std::invalid_argument("'" + field + "' is not of the form size=number");
    given_sizes_[field.substr(0, sign)] = std::stoll(field.substr(sign + 1));
  }
  is_on_gpu_ = size("cuda", 0) != 0;
}

int64_t Problem::size(const std::string& name, int64_t usual) {
  const auto given = given_sizes_.find(name);
  return sizes_[name] = given == given_sizes_.end() ? usual : given->second;
}

void Problem::check_sizes_are_used() const {
  for (const auto& [name, value] : given_sizes_) {
    if (!sizes_.contains(name)) throw std::invalid_argument(model_ + " has no size called '" + name + "'");
  }
}

Tensor Problem::draw(const Sizes& shape, Interval range) {
  constexpr int kSpareBits = 8;
  constexpr float kUnit = 0x1p-24F;
  int64_t count = 1;
  for (const int64_t extent : shape) count *= extent;
  std::vector<float> numbers(count);
  for (float& number : numbers)
    number = std::lerp(range.low, range.high, static_cast<float>(random_() >> kSpareBits) * kUnit);
  const Tensor drawn = torch::from_blob(numbers.data(), shape, torch::kFloat32).clone();
  return is_on_gpu_ ? drawn.to(device()) : drawn;
}

Tensor Problem::parameter(const std::string& name, const Sizes& shape, Interval range) {
  parameters_.push_back(draw(shape, range).requires_grad_());
  entries_.push_back({"parameter", name, parameters_.back()});
  return parameters_.back();
}

Affine Problem::affine(const std::string& name, int64_t inputs, int64_t outputs) {
  const float reach = 1 / std::sqrt(static_cast<float>(inputs));
  return {.weight = parameter(name + ".weight", {outputs, inputs}, {-reach, reach}),
          .bias = parameter(name + ".bias", {outputs}, {-reach, reach})};
}

Tensor Problem::constant(const std::string& name, const Sizes& shape) {
  entries_.push_back({"constant", name, draw(shape, {})});
  return entries_.back().tensor;
}

std::vector<Tensor> Problem::batches(const std::string& name, const Sizes& shape, Interval range) {
  std::vector<Tensor> tensors(kBatches);
  for (Tensor& tensor : tensors) {
    tensor = draw(shape, range);
    entries_.push_back({"batch", name, tensor});
  }
  return tensors;
}

std::vector<Tensor> Problem::labels(const std::string& name, const Sizes& shape, int64_t classes) {
  std::vector<Tensor> tensors(kBatches);
  for (Tensor& tensor : tensors) {
    tensor = draw(shape, {0, static_cast<float>(classes)}).to(torch::kInt64).clamp_max(classes - 1);
    entries_.push_back({"batch", name, tensor});
  }
  return tensors;
}

Tensor Problem::named(Tensor activation) {
  if (keeps_named_) named_.push_back(activation);
  return activation;
}

void Problem::save(const std::string& folder) const {
  nlohmann::json tensors = nlohmann::json::array();
  for (size_t i = 0; i < entries_.size(); ++i) {
    const auto& [role, name, tensor] = entries_[i];
    const char* const dtype = tensor.is_floating_point() ? "float32" : "int64";
    tensors.push_back({{"role", role}, {"name", name}, {"dtype", dtype}, {"shape", tensor.sizes().vec()}});
    std::ofstream file(folder + "/" + std::to_string(i), std::ios::binary);
    const Tensor on_host = tensor.cpu();
    file.write(static_cast<const char*>(on_host.data_ptr()), static_cast<std::streamsize>(tensor.nbytes()));
    if (!file.flush()) throw std::runtime_error("cannot write to " + folder);
  }
  std::ofstream(folder + "/index.json") << nlohmann::json{{"model", model_}, {"sizes", sizes_}, {"tensors", tensors}};
}

}  // namespace peers
