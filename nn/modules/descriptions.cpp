// How modules print their options.
#include "weft/nn/functional.hpp"
#include "weft/nn/rnn.hpp"

namespace weft::nn {
namespace {

template <class... Parts>
std::string text(const Parts&... parts) {
  return str(std::boolalpha, parts...);
}

// ", name=value", unless the value is the usual one.
template <class Value>
std::string unless(bool is_usual, const char* name, const Value& value) {
  return is_usual ? std::string() : text(", ", name, '=', value);
}

template <size_t kAxes>
std::string unless_all(int64_t usual, const char* name, const ExpandingArray<kAxes>& setting) {
  return unless(std::ranges::count(*setting, usual) == kAxes, name, setting);
}

template <class T>
std::string or_none(const optional<T>& value) {
  return value ? text(*value) : "None";
}

template <class Options>
std::string describe_convolution(const Options& options, const std::string& padding) {
  return text(options.in_channels(), ", ", options.out_channels(), ", kernel_size=", options.kernel_size(),
              ", stride=", options.stride(), padding, unless_all(1, "dilation", options.dilation()),
              unless(options.groups() == 1, "groups", options.groups()), unless(options.bias(), "bias", false));
}

}  // namespace

void detail::Printed::pretty_print(std::ostream& stream) const {
  constexpr std::string_view kSuffix = "Impl";
  const std::string_view whole = name();
  stream << (whole.ends_with(kSuffix) ? whole.substr(0, whole.size() - kSuffix.size()) : whole) << '(' << settings()
         << ')';
}

std::string describe(const ReLUOptions& options) { return options.inplace() ? "inplace=true" : ""; }

std::string describe(const LeakyReLUOptions& options) {
  return text("negative_slope=", options.negative_slope(), unless(!options.inplace(), "inplace", true));
}

std::string describe(const ELUOptions& options) {
  return text("alpha=", options.alpha(), unless(!options.inplace(), "inplace", true));
}

std::string describe(const HardtanhOptions& options) {
  return text("min_val=", options.min_val(), ", max_val=", options.max_val(),
              unless(!options.inplace(), "inplace", true));
}

std::string describe(const SoftplusOptions& options) {
  return text("beta=", options.beta(), ", threshold=", options.threshold());
}

std::string describe(const PReLUOptions& options) { return text("num_parameters=", options.num_parameters()); }
std::string describe(const GLUOptions& options) { return text("dim=", options.dim()); }
std::string describe(const SoftmaxOptions& options) { return text("dim=", options.dim()); }
std::string describe(const DropoutOptions& options) { return text("p=", options.p(), ", inplace=", options.inplace()); }

std::string functional::describe(const InterpolateFuncOptions& options) {
  if (options.scale_factor()) return text("scale_factor=", ArrayRef<double>(*options.scale_factor()));
  return options.size() ? text("size=", IntArrayRef(*options.size())) : std::string();
}

std::string describe(const FlattenOptions& options) {
  return text("start_dim=", options.start_dim(), ", end_dim=", options.end_dim());
}

std::string describe(const UnflattenOptions& options) {
  return text("dim=", options.dim(), ", unflattened_size=", IntArrayRef(options.sizes()));
}

template <size_t kAxes>
std::string describe(const ConvOptions<kAxes>& options) {
  constexpr std::array kModes{"kZeros", "kReflect", "kReplicate", "kCircular"};
  const auto* sizes = std::get_if<ExpandingArray<kAxes>>(&options.padding());
  const char* const named =
      std::holds_alternative<enumtype::kSame>(options.padding()) ? ", padding='same'" : ", padding='valid'";
  const size_t mode = options.padding_mode().index();
  return describe_convolution(options, sizes != nullptr ? unless_all(0, "padding", *sizes) : named) +
         unless(mode == 0, "padding_mode", kModes.at(mode));
}

template <size_t kAxes>
std::string describe(const ConvTransposeOptions<kAxes>& options) {
  return describe_convolution(
      options, unless_all(0, "padding", options.padding()) + unless_all(0, "output_padding", options.output_padding()));
}

template <size_t kAxes>
std::string describe(const MaxPoolOptions<kAxes>& options) {
  return text("kernel_size=", options.kernel_size(), ", stride=", options.stride(), ", padding=", options.padding(),
              ", dilation=", options.dilation(), ", ceil_mode=", options.ceil_mode());
}

template <size_t kAxes>
std::string describe(const AvgPoolOptions<kAxes>& options) {
  return text("kernel_size=", options.kernel_size(), ", stride=", options.stride(), ", padding=", options.padding());
}

template <size_t kAxes>
std::string describe(const AdaptiveAvgPoolOptions<kAxes>& options) {
  const auto& sizes = *options.output_size();
  std::string list;
  for (const optional<int64_t>& size : sizes) list += (list.empty() ? "" : ", ") + or_none(size);
  return kAxes == 1 ? text("output_size=", list) : text("output_size=[", list, ']');
}

template std::string describe(const Conv1dOptions&);
template std::string describe(const Conv2dOptions&);
template std::string describe(const Conv3dOptions&);
template std::string describe(const ConvTranspose1dOptions&);
template std::string describe(const ConvTranspose2dOptions&);
template std::string describe(const ConvTranspose3dOptions&);
template std::string describe(const MaxPool1dOptions&);
template std::string describe(const MaxPool2dOptions&);
template std::string describe(const MaxPool3dOptions&);
template std::string describe(const AvgPool1dOptions&);
template std::string describe(const AvgPool2dOptions&);
template std::string describe(const AvgPool3dOptions&);
template std::string describe(const AdaptiveAvgPool1dOptions&);
template std::string describe(const AdaptiveAvgPool2dOptions&);
template std::string describe(const AdaptiveAvgPool3dOptions&);

std::string describe(const LayerNormOptions& options) {
  return text(IntArrayRef(options.normalized_shape()), ", eps=", options.eps(),
              ", elementwise_affine=", options.elementwise_affine());
}

std::string describe(const GroupNormOptions& options) {
  return text(options.num_groups(), ", ", options.num_channels(), ", eps=", options.eps(),
              ", affine=", options.affine());
}

std::string describe(const BatchNormOptions& options) {
  return text(options.num_features(), ", eps=", options.eps(), ", momentum=", or_none(options.momentum()),
              ", affine=", options.affine(), ", track_running_stats=", options.track_running_stats());
}

std::string describe(const EmbeddingOptions& options) {
  return text("num_embeddings=", options.num_embeddings(), ", embedding_dim=", options.embedding_dim(),
              unless(!options.padding_idx(), "padding_idx", or_none(options.padding_idx())),
              unless(!options.max_norm(), "max_norm", or_none(options.max_norm())),
              unless(!options.sparse(), "sparse", true));
}

std::string describe(const EmbeddingBagOptions& options) {
  EmbeddingOptions table(options.num_embeddings(), options.embedding_dim());
  const char* const mode = std::array{"kSum", "kMean", "kMax"}.at(options.mode().index());
  return text(describe(table.padding_idx(options.padding_idx()).max_norm(options.max_norm()).sparse(options.sparse())),
              unless(std::holds_alternative<enumtype::kMean>(options.mode()), "mode", mode),
              unless(!options.include_last_offset(), "include_last_offset", true));
}

std::string describe(const MultiheadAttentionOptions& options) {
  return text("embed_dim=", options.embed_dim(), ", num_heads=", options.num_heads());
}

std::string describe(const LSTMOptions& options) {
  return text("input_size=", options.input_size(), ", hidden_size=", options.hidden_size(),
              ", num_layers=", options.num_layers(), ", bias=", options.bias(), ", batch_first=", options.batch_first(),
              ", dropout=", options.dropout(), ", bidirectional=", options.bidirectional(),
              unless(options.proj_size() == 0, "proj_size", options.proj_size()));
}

std::string describe(const LSTMCellOptions& options) {
  return text(options.input_size(), ", ", options.hidden_size(), unless(options.bias(), "bias", false));
}

std::string describe(const LinearOptions& options) {
  return text("in_features=", options.in_features(), ", out_features=", options.out_features(),
              ", bias=", options.bias());
}

std::string describe(const BilinearOptions& options) {
  return text("in1_features=", options.in1_features(), ", in2_features=", options.in2_features(),
              ", out_features=", options.out_features(), ", bias=", options.bias());
}

std::string describe(const HardshrinkOptions& options) { return text(options.lambda()); }

std::string describe(const ThresholdOptions& options) {
  return text("threshold=", options.threshold(), ", value=", options.value(),
              unless(!options.inplace(), "inplace", true));
}

std::string describe(const RReLUOptions& options) {
  return text("lower=", options.lower(), ", upper=", options.upper(), unless(!options.inplace(), "inplace", true));
}

std::string describe(const CosineSimilarityOptions& options) {
  return text("dim=", options.dim(), ", eps=", options.eps());
}

std::string describe(const PairwiseDistanceOptions& options) {
  return text("p=", options.p(), ", eps=", options.eps(), ", keepdim=", options.keepdim());
}

std::string describe(const FoldOptions& options) {
  return text("output_size=", options.output_size(), ", kernel_size=", options.kernel_size(),
              ", dilation=", options.dilation(), ", padding=", options.padding(), ", stride=", options.stride());
}

std::string describe(const UnfoldOptions& options) {
  return text("kernel_size=", options.kernel_size(), ", dilation=", options.dilation(), ", padding=", options.padding(),
              ", stride=", options.stride());
}

std::string describe(const PixelShuffleOptions& options) { return text("upscale_factor=", options.upscale_factor()); }

std::string describe(const PixelUnshuffleOptions& options) {
  return text("downscale_factor=", options.downscale_factor());
}

std::string describe(const InstanceNormOptions& options) {
  return text(options.num_features(), ", eps=", options.eps(), ", momentum=", options.momentum(),
              ", affine=", options.affine(), ", track_running_stats=", options.track_running_stats());
}

std::string describe(const LocalResponseNormOptions& options) {
  return text(options.size(), ", alpha=", options.alpha(), ", beta=", options.beta(), ", k=", options.k());
}

std::string describe(const RNNCellOptions& options) {
  return text(options.input_size(), ", ", options.hidden_size(), unless(options.bias(), "bias", false),
              unless(std::holds_alternative<enumtype::kTanh>(options.nonlinearity()), "nonlinearity", "kReLU"));
}

template <size_t kAxes>
std::string describe(const MaxUnpoolOptions<kAxes>& options) {
  return text("kernel_size=", options.kernel_size(), ", stride=", options.stride(), ", padding=", options.padding());
}

template <size_t kAxes>
std::string describe(const LPPoolOptions<kAxes>& options) {
  return text("norm_type=", options.norm_type(), ", kernel_size=", options.kernel_size(), ", stride=", options.stride(),
              ", ceil_mode=", options.ceil_mode());
}

template <size_t kAxes>
std::string describe(const PadOptions<kAxes>& options) {
  return text("padding=", options.padding());
}

template <size_t kAxes>
std::string describe(const ConstantPadOptions<kAxes>& options) {
  return text("padding=", options.padding(), ", value=", options.value());
}

template std::string describe(const MaxUnpoolOptions<1>&);
template std::string describe(const MaxUnpoolOptions<2>&);
template std::string describe(const MaxUnpoolOptions<3>&);
template std::string describe(const LPPoolOptions<1>&);
template std::string describe(const LPPoolOptions<2>&);
template std::string describe(const LPPoolOptions<3>&);
template std::string describe(const PadOptions<1>&);
template std::string describe(const PadOptions<2>&);
template std::string describe(const PadOptions<3>&);
template std::string describe(const ConstantPadOptions<1>&);
template std::string describe(const ConstantPadOptions<2>&);
template std::string describe(const ConstantPadOptions<3>&);

}  // namespace weft::nn
