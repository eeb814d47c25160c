// The layers that GPT-2 and Llama share. Each is made from a published model's tensors, under their names.
#pragma once

#include <cstdint>
#include <string>
#include <weft/weft.hpp>

namespace finetune {

using weft::Tensor;
namespace nn = weft::nn;

/// What is trained, and how the rest is stored.
struct Method {
  /// With 0, every weight is trained. Otherwise only low-rank adapters on the projections are (LoRA).
  int64_t rank = 0;
  /// Of the frozen matrices: float32, bfloat16, or int8 with a scale for each output.
  weft::ScalarType base = weft::kFloat32;
  weft::Device device = weft::kCPU;

  bool is_full() const { return rank == 0; }
};

/// The tensors of a published model, from some prefix on.
class Weights {
 public:
  Weights(const weft::OrderedDict<std::string, Tensor>& tensors, const Method& method)
      : tensors_(&tensors), method_(method) {}

  Weights operator/(const std::string& name) const;
  bool has(const std::string& name) const { return tensors_->contains(prefix_ + name); }
  /// Throws unless it is there, in this shape.
  Tensor take(const std::string& name, weft::IntArrayRef shape) const;
  /// Registers it in float32, as a parameter that only full training changes.
  Tensor add_to(nn::Module& module, const std::string& name, weft::IntArrayRef shape) const;
  const Method& method() const { return method_; }

 private:
  const weft::OrderedDict<std::string, Tensor>* tensors_;
  Method method_;
  std::string prefix_;
};

/// A linear layer, which can also serve as a table of embeddings.
class ProjectionImpl : public nn::Module {
 public:
  struct Options {
    bool is_transposed = false;  // The weight is stored as [inputs, outputs], as GPT-2's are.
    bool has_adapter = true;
  };
  ProjectionImpl(const Weights& weights, int64_t inputs, int64_t outputs, Options options);

  Tensor forward(const Tensor& x) const;
  Tensor embed(const Tensor& ids) const;
  /// The float32 weight that does what this layer does, adapter and all.
  Tensor merged_weight() const;
  const Tensor& bias() const { return bias_; }

 private:
  Tensor wide_weight() const;

  bool is_transposed_;
  Tensor weight_, scales_, bias_, down_, up_;
};
WEFT_MODULE(Projection);

/// One layer's keys and values for the tokens so far, as [batch, heads, length, width].
struct KeyValues {
  Tensor keys, values;
};

/// Causal attention on [batch, heads, length, width], whose heads it joins. With `past`, which it extends, the new
/// tokens also see the earlier ones. There must then be just one, unless they are the first.
Tensor attend(const Tensor& queries, Tensor keys, Tensor values, KeyValues* past);

/// From [batch, length, heads × width] to [batch, heads, length, width].
Tensor split_heads(const Tensor& x, int64_t heads);

}  // namespace finetune
