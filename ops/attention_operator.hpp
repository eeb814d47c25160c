// Records attention as one call. Long sequences are computed in blocks, as in FlashAttention.
#pragma once

#include "ops/operator.hpp"

namespace weft::ops {

// Query, key and value have the same rank and floating dtype, and their leading dims broadcast. Their lengths are not
// symbolic.
struct AttentionArguments {
  Variable query;
  Variable key;
  Variable value;
  Variable mask{};  // Or null. It broadcasts to the scores, and has their rank.
  double scale = 1;
  bool is_causal = false;
  double dropout = 0;
  ScalarType dtype = kFloat32;  // What the sequences were widened from, and the result will be rounded to.
};

Variable attend(const AttentionArguments& arguments);

struct AttentionForm {
  // The operands of the forward op, which are also the first of the backward op's.
  enum Operand : uint8_t { kQuery, kKey, kValue, kScale, kMask };
  // With dropout, these operands come after the mask, or at kMask if there is no mask.
  enum DropoutOperand : uint8_t { kKey0, kKey1, kThreshold, kKeptFactor, kDropoutOperands };

  bool is_causal = false;
  bool has_mask = false;
  bool has_dropout = false;
  bool has_many_draws = false;   // Dropout needs more than RandomStream::kBlockLength random numbers.
  int64_t block_rows = 0;        // If it is not 0, the scores are computed this many rows at a time.
  int64_t bands = 1;             // Stored causal scores are cut into this many ranges of queries.
  int64_t unrolled_queries = 0;  // See loop_attribute().
  int64_t unrolled_keys = 0;
  // Whether a GPU's fused kernel runs it, which is compiled for one width of head and one dtype.
  bool is_fused = false;
  int64_t fused_width = 0;
  ScalarType fused_dtype = kFloat32;

  bool stores_scores() const { return block_rows == 0 && !is_fused; }
  size_t first_dropout_operand() const { return kMask + (has_mask ? 1 : 0); }
  size_t forward_operands() const { return first_dropout_operand() + (has_dropout ? kDropoutOperands : 0); }
  Attributes attributes() const;
};

class AttentionOperator : public Operator {
 public:
  explicit AttentionOperator(const AttentionForm& form) : form_(form) {}

  const AttentionForm& form() const { return form_; }
  Attributes attributes() const override { return form_.attributes(); }

 private:
  AttentionForm form_;
};

// The first result is the attention output. Unless the scores are stored, each query's softmax shift and factor follow,
// which the backward pass needs.
class Attention final : public AttentionOperator {
 public:
  using AttentionOperator::AttentionOperator;
  std::string name() const override { return "scaled_dot_product_attention"; }
  ValueTypes shape_rule(const ShapeRule& rule) const override;
  Variables decompose(const Call& call) const override;
  ad::Gradients vjp(const ad::VjpContext& context) const override;
};

// The operands are the forward op's, followed by those of Saved. The results are dQ, dK and dV.
class AttentionBackward final : public AttentionOperator {
 public:
  enum Saved : uint8_t { kResult, kShift, kFactor, kGradient };

  using AttentionOperator::AttentionOperator;
  std::string name() const override { return "scaled_dot_product_attention_backward"; }
  ValueTypes shape_rule(const ShapeRule& rule) const override;
  Variables decompose(const Call& call) const override;
};

}  // namespace weft::ops
