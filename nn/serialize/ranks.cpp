#include "nn/serialize/ranks.hpp"

#include "weft/serialize/archive.hpp"

namespace weft::serialize {

constinit detail::FindRank detail::find_rank = [] { return detail::Rank(); };

std::string detail::name_on_rank(int rank, const std::string& name) { return str("__ranks__.", rank, ".has.", name); }

std::string detail::name_of_buffer(int rank, const std::string& name) {
  return str("__ranks__.", rank, ".buffer.", name);
}

std::string detail::name_of_absence(int rank, const std::string& name) {
  return str("__ranks__.", rank, ".lacks.", name);
}

void keep_own_rank(const std::string& file, std::map<std::string, IValue>& values) {
  const auto count = values.find(detail::kRankCount);
  if (count == values.end()) return;
  WEFT_CHECK(count->second.isTensor() && count->second.toTensor().numel() == 1, file, ": '", count->first,
             "' must be one number");
  const auto saved_ranks = count->second.toTensor().item<int64_t>();
  const detail::Rank own = detail::find_rank();

  std::map<std::string, IValue> parts;
  for (auto entry = values.lower_bound("__ranks__."); entry != values.end() && entry->first.starts_with("__ranks__.");)
    parts.insert(values.extract(entry++));
  const std::string has = detail::name_on_rank(own.number, "");
  const std::string lacks = detail::name_of_absence(own.number, "");
  const std::string buffer = detail::name_of_buffer(own.number, "");
  for (const auto& [name, value] : parts) {
    if (name.starts_with(buffer)) values.insert_or_assign(name.substr(buffer.size()), value);
    const bool is_buffer = std::string_view(name)
                               .substr(std::min(name.find('.', name.find('.') + 1), name.size()))
                               .starts_with(".buffer.");
    const bool is_weight = !is_buffer && value.isTensor() && value.toTensor().is_floating_point();
    WEFT_CHECK(!is_weight || own.count == 1 || own.count == saved_ranks, file, ": it holds weights for each of ",
               saved_ranks, " ranks, such as '", name, "', but this job has ", own.count);
    if (name.starts_with(has)) values.insert_or_assign(name.substr(has.size()), value);
    if (name.starts_with(lacks)) values.erase(name.substr(lacks.size()));
  }
}

}  // namespace weft::serialize
