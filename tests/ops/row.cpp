#include "tests/ops/row.hpp"

namespace weft::op_table {

Tensors as_list(const Tensor& result) { return {result}; }
Tensors as_list(const std::tuple<Tensor, Tensor>& results) { return {std::get<0>(results), std::get<1>(results)}; }
Tensors as_list(const std::tuple<Tensor, Tensor, Tensor>& results) {
  return {std::get<0>(results), std::get<1>(results), std::get<2>(results)};
}
Tensors as_list(const std::pair<Tensor, Tensor>& results) { return {results.first, results.second}; }
Tensors as_list(Tensors results) { return results; }

Tensors Call::operator()(Tensors inputs, uint64_t seed) const {
  inputs.resize(4);
  manual_seed(seed);
  return function(inputs[0], inputs[1], inputs[2], inputs[3]);
}

Input reals(IntArrayRef sizes, double low, double high) { return {sizes.vec(), low, high, std::nullopt}; }
Input positives(IntArrayRef sizes) { return reals(sizes, 0.5, 2.5); }
Input masks(IntArrayRef sizes) { return {sizes.vec(), 0, 1, kBool}; }
Input places(IntArrayRef sizes, int64_t bound) { return {sizes.vec(), 0, static_cast<double>(bound), kInt64}; }
Input typed(ScalarType dtype, IntArrayRef sizes) { return {sizes.vec(), 1, 4, dtype}; }

// The first of each list is the one whose fusion is counted.
Dtypes floats() { return {kFloat32, kFloat64, kFloat16, kBFloat16}; }
Dtypes wide_floats() { return {kFloat32, kFloat64}; }
Dtypes integers() { return {kInt64, kInt32, kInt16, kInt8, kUInt8, kBool}; }
Dtypes numbers() { return {kFloat32, kFloat64, kFloat16, kBFloat16, kInt64, kInt32, kInt16, kInt8, kUInt8}; }

Dtypes ordered() {
  Dtypes dtypes = numbers();
  dtypes.push_back(kBool);
  return dtypes;
}

Dtypes with_complex(Dtypes dtypes) {
  dtypes.insert(dtypes.end(), {kComplexFloat, kComplexDouble});
  return dtypes;
}

Dtypes every_dtype() { return with_complex(ordered()); }

Row& Row::sample(const Call& call, std::initializer_list<Input> inputs) {
  samples.push_back({.call = call, .inputs = inputs, .spellings = {}, .in_place_forms = {}});
  return *this;
}

Row& Row::also_on(std::initializer_list<Input> inputs) { return sample(samples.back().call, inputs); }

Row& Row::spelled(const Call& call) {
  samples.back().spellings.push_back(call);
  return *this;
}

Row& Row::in_place(const Call& call) {
  samples.back().in_place_forms.push_back(call);
  return *this;
}

Row& Row::keeps_channels_last() {
  samples.back().keeps_channels_last = true;
  return *this;
}

Row& Row::gives(std::initializer_list<TensorData> inputs, std::initializer_list<TensorData> results) {
  return pin(samples.back().call, inputs, results);
}

Row& Row::pin(const Call& call, std::initializer_list<TensorData> inputs, std::initializer_list<TensorData> results) {
  pins.push_back({.call = call, .inputs = inputs, .results = results});
  return *this;
}

Row& Row::computes(Formula element) {
  formula = element;
  return *this;
}

Row& Row::rejects(const Call& call, std::initializer_list<Input> inputs) {
  rejections.push_back({.call = call, .inputs = inputs});
  return *this;
}

Row& Row::with_gradient(Gradient kind) {
  gradient = kind;
  return *this;
}

Row& Row::aliases() {
  is_view = true;
  return *this;
}

Row& Row::fuses(int64_t launches, int64_t kernels) {
  fusion = {.launches = launches, .kernels = kernels, .gpu_launches = launches};
  return *this;
}

Row& Row::on_a_gpu(int64_t launches) {
  fusion.value().gpu_launches = launches;
  return *this;
}

Row& Row::does_not_fuse() {
  runs_alone = true;
  return *this;
}

Row& Table::add(const char* name, Dtypes dtypes) {
  Row& row = rows_.emplace_back();
  row.name = name;
  row.dtypes = std::move(dtypes);
  return row;
}

}  // namespace weft::op_table
