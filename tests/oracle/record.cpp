#include "tests/oracle/record.hpp"

#include <nlohmann/json.hpp>

#include "tests/ops/row.hpp"

// The two libraries number their dtypes differently, so a record holds the name.
template <>
struct nlohmann::adl_serializer<weft::ScalarType> {
  static void to_json(json& out, weft::ScalarType dtype) { out = std::string(weft::programs::constant_name(dtype)); }
  static void from_json(const json& in, weft::ScalarType& dtype) {
    const weft::op_table::Dtypes all = weft::op_table::every_dtype();
    dtype = *std::ranges::find(all, in.get<std::string>(), weft::programs::constant_name);
  }
};

template <class T>
struct nlohmann::adl_serializer<std::optional<T>> {
  static void to_json(json& out, const std::optional<T>& value) { out = value ? json(*value) : json(); }
  static void from_json(const json& in, std::optional<T>& value) {
    value = in.is_null() ? std::nullopt : std::optional(in.get<T>());
  }
};

namespace weft::support {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Values, dtype, sizes, elements)
}  // namespace weft::support

namespace weft::programs {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Observation, label, values, table_dtype)
}  // namespace weft::programs

namespace weft::oracle {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TensorRecord, values, strides, requires_grad, exact, sensitivity)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SampleRecord, name, error, tensors, has_all_derivatives, allows_second_pass)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ProgramRecord, moves, steps, observations)

// CBOR, unlike JSON's text, holds NaN and infinity.
void write_record(std::ostream& out, const SampleRecord& record) { nlohmann::json::to_cbor(record, out); }
void write_record(std::ostream& out, const ProgramRecord& record) { nlohmann::json::to_cbor(record, out); }
SampleRecord read_sample_record(std::istream& in) { return nlohmann::json::from_cbor(in, /*strict=*/false); }
ProgramRecord read_program_record(std::istream& in) { return nlohmann::json::from_cbor(in, /*strict=*/false); }

}  // namespace weft::oracle
