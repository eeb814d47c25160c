#include "trace/subgraph.hpp"

#include <algorithm>
#include <memory>
#include <mutex>
#include <utility>

#include "trace/builders.hpp"
#include "trace/capture.hpp"
#include "trace/immortal.hpp"
#include "trace/lru_table.hpp"

namespace weft::trace {
namespace {

using SubgraphPointer = std::shared_ptr<Subgraph>;

constexpr size_t kMostSubgraphs = 256;
constexpr size_t kMostWords = size_t{1} << 20;

struct SubgraphCache {
  struct Entry {
    std::vector<uint64_t> words;
    SubgraphPointer subgraph;
  };

  std::mutex mutex;
  LruTable<Entry> entries{kMostSubgraphs, kMostWords};
};

// No node here is shared, so the capture needs no lock.
SubgraphPointer make_subgraph(std::span<const Value> parameters, const Recorder& record) {
  const auto subgraph = std::make_shared<Subgraph>();
  std::vector<Value> roots;
  roots.reserve(parameters.size());
  for (const Value& each : parameters) {
    roots.push_back(input(each.dtype(), each.shape(), nullptr, each.node().device));
    subgraph->numbers_of_parameters += each.rank();
  }
  const std::vector<Value> returned = record(roots);
  std::ranges::copy_if(returned, std::back_inserter(roots), [](const Value& each) { return static_cast<bool>(each); });
  Capture capture;
  capture.collect(roots);

  const auto parameter_count = static_cast<NodeId>(parameters.size());
  std::vector<NodeId> number_of(capture.entries().size(), Subgraph::kNothing);
  for (const Value& value : returned) {
    const NodeId id = value ? value.node().position : Subgraph::kNothing;
    if (id >= parameter_count && number_of[id] == Subgraph::kNothing) {
      number_of[id] = parameter_count + static_cast<NodeId>(subgraph->results.size());
      subgraph->results.push_back({.node = id, .type = {.dtype = value.dtype(), .shape = value.shape()}});
      capture.key.mark_output(id, false);
    }
    subgraph->returned.push_back(id < parameter_count ? id : number_of[id]);
  }
  for (const Capture::Entry& entry : capture.entries()) subgraph->provenances.push_back(entry.node->provenance);
  subgraph->parameter_count = parameter_count;
  subgraph->form_hash = capture.key.hashes().of_form;
  subgraph->body = std::move(capture.key);
  subgraph->scalars = std::move(capture.scalars);
  return subgraph;
}

std::vector<Value> record_call(const SubgraphPointer& subgraph, Operands parameters) {
  const Value call = call_node(Primitive::subgraph, subgraph, std::move(parameters));
  std::vector<Value> results;
  results.reserve(subgraph->results.size());
  for (const Subgraph::Result& each : subgraph->results) {
    const ProvenanceScope scope(subgraph->provenances[each.node]);
    results.push_back(result(call, std::ssize(results), each.type));
  }
  std::vector<Value> returned;
  returned.reserve(subgraph->returned.size());
  for (const NodeId id : subgraph->returned) {
    if (id == Subgraph::kNothing) {
      returned.emplace_back();
    } else {
      returned.push_back(id < subgraph->parameter_count ? call.node().operands[id]
                                                        : results[id - subgraph->parameter_count]);
    }
  }
  return returned;
}

}  // namespace

std::vector<Value> call_subgraph(Signature signature, Operands parameters, const Recorder& record) {
  DeviceId device = kUnplaced;
  bool is_on_several_devices = false;
  for (const Value& parameter : parameters) {
    const Node& node = parameter.node();
    if (device == kUnplaced) device = node.device;
    is_on_several_devices |= node.device != kUnplaced && node.device != device;
    signature.add(node.shape.size(), (static_cast<uint32_t>(node.op.dtype) << 8) | static_cast<uint8_t>(node.device));
    for (const Size& extent : node.shape) signature.add_size(extent);
  }
  if (signature.has_symbols() || is_on_several_devices) return record(parameters);

  const size_t hash = hash_words(signature.words());
  const auto is_same = [&](const SubgraphCache::Entry& entry) { return entry.words == signature.words(); };
  auto& [mutex, entries] = immortal<SubgraphCache>();
  SubgraphPointer subgraph;
  if (const std::scoped_lock lock(mutex); const auto* const hit = entries.find(hash, is_same)) subgraph = hit->subgraph;
  if (!subgraph) {
    subgraph = make_subgraph(parameters, record);
    const size_t words = signature.words().size() + subgraph->body.size();
    const std::scoped_lock lock(mutex);
    entries.insert(hash, is_same, {.words = signature.words(), .subgraph = subgraph}, words);
  }
  return record_call(subgraph, std::move(parameters));
}

}  // namespace weft::trace
