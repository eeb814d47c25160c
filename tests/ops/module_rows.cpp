// Modules whose forward is more than one op. Each parameter is set from its name, so that libtorch's module has the
// same.
#include "tests/ops/row.hpp"
#include "weft/weft.hpp"

namespace weft::op_table {
namespace {

template <class Holder>
Holder filled(Holder module, const Tensor& like) {
  module->to(like.device(), like.scalar_type());
  const NoGradGuard no_grad;
  for (const auto& item : module->named_parameters()) {
    const auto phase = static_cast<int64_t>(std::hash<std::string>()(item.key()) % 100);
    item->copy_(((arange(item->numel(), kFloat64) + phase).square().sin() / 2).view_as(*item));
  }
  return module;
}

Tensor transformed(const Tensor& source, const Tensor& target) {
  auto model = filled(
      nn::Transformer(nn::TransformerOptions(4, 2, 1, 1).dim_feedforward(6).dropout(0).activation(kGELU)), source);
  return model(source, target, Tensor(),
               nn::TransformerImpl::generate_square_subsequent_mask(target.size(0)).to(source.options()));
}

template <class Layer>
Tensor over_packed(Layer layer, const Tensor& batch) {
  namespace rnn = nn::utils::rnn;
  const auto packed = rnn::pack_padded_sequence(batch, tensor({2, 5, 3}, kInt64).cpu(), false, false);
  return std::get<0>(
      rnn::pad_packed_sequence(std::get<0>(filled(std::move(layer), batch)->forward_with_packed_input(packed))));
}

nn::AdaptiveLogSoftmaxWithLoss clustered(const Tensor& like) {
  return filled(nn::AdaptiveLogSoftmaxWithLoss(nn::AdaptiveLogSoftmaxWithLossOptions(8, 7, {2, 4}).div_value(2)), like);
}

}  // namespace

Table module_rows() {
  namespace functional = nn::functional;
  Table table;
  table.add("Transformer", {kFloat64})
      .sample(CALL(transformed(a, b)), {reals({3, 2, 4}), reals({2, 2, 4})})
      .pin(CALL(nn::TransformerImpl::generate_square_subsequent_mask(2)), {}, {{{0.0, -kInf}, {0.0, 0.0}}})
      .rejects(CALL(transformed(a, b)), {reals({3, 2, 4}), reals({2, 1, 4})})
      .does_not_fuse();
  table.add("RNN", {kFloat64})
      .sample(CALL(filled(nn::RNN(nn::RNNOptions(2, 3).num_layers(2)), a)(a)), {reals({5, 2, 2})})
      .sample(CALL(filled(nn::RNNCell(nn::RNNCellOptions(2, 3).nonlinearity(kReLU)), a)(a, b)),
              {reals({4, 2}), reals({4, 3})})
      .sample(CALL(over_packed(nn::LSTM(nn::LSTMOptions(2, 3).bidirectional(true)), a)), {reals({5, 3, 2})})
      .pin(CALL(nn::RNNCell(nn::RNNCellOptions(1, 1).bias(false))(a)), {{{0.0}}}, {{{0.0}}})
      .does_not_fuse();
  table.add("AdaptiveLogSoftmaxWithLoss", {kFloat64})
      .sample(CALL(clustered(a)(a, b).output), {reals({9, 8}), places({9}, 7)})
      .spelled(CALL(clustered(a)->log_prob(a).gather(1, b.unsqueeze(1)).squeeze(1)))
      .pin(CALL(clustered(ones({1}))->log_prob(ones({1, 8})).exp().sum()), {}, {1.0})
      .rejects(CALL(clustered(a)(a, b + 7).output), {reals({2, 8}), places({2}, 7)})
      .does_not_fuse();
  table.add("local_response_norm", {kFloat64})
      .sample(CALL(nn::LocalResponseNorm(nn::LocalResponseNormOptions(4).alpha(0.5))(a)), {reals({2, 5, 3, 2})})
      .pin(CALL(functional::local_response_norm(a, nn::LocalResponseNormOptions(2).alpha(2).beta(0.5).k(0))),
           {{{{3.0}, {4.0}}}}, {{{{1.0}, {0.8}}}})
      .pin(CALL(nn::CrossMapLRN2d(nn::CrossMapLRN2dOptions(2).alpha(2).beta(0.5).k(0))(a)), {{{{{3.0}}, {{4.0}}}}},
           {{{{{0.6}}, {{1.0}}}}})
      .fuses(2, 3);
  table.add("lp_pool", {kFloat64})
      .sample(CALL(nn::LPPool2d(nn::LPPool2dOptions(3, 2).stride(1))(a)), {positives({2, 2, 3, 4})})
      .pin(CALL(nn::LPPool1d(2, 2)(a)), {{{3.0, 4.0, 0.0, 0.0}}}, {{{5.0, 0.0}}})
      .fuses(1, 10);
  table.add("multilabel_soft_margin_loss", {kFloat64})
      .sample(CALL(nn::MultiLabelSoftMarginLoss()(a, b.to(a.scalar_type()))), {reals({5, 4}), masks({5, 4})})
      .gives({{{0.0, 1000.0}}, {{true, false}}}, {500.34657})
      .sample(CALL(nn::TripletMarginWithDistanceLoss(nn::TripletMarginWithDistanceLossOptions().swap(true))(a, b, c)),
              {reals({5, 4}), reals({5, 4}), reals({5, 4})})
      .fuses(3, 5);
  return table;
}

}  // namespace weft::op_table
