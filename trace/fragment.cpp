#include "trace/fragment.hpp"

#include <algorithm>
#include <memory>
#include <mutex>
#include <utility>

#include "trace/builders.hpp"
#include "trace/capture.hpp"
#include "trace/error_status.hpp"
#include "trace/lru_table.hpp"

namespace weft::trace {
namespace {

using FragmentPointer = std::shared_ptr<const Fragment>;

constexpr size_t kMostFragments = 256;
constexpr size_t kMostWords = size_t{1} << 20;

class FragmentCache {
 public:
  FragmentPointer find(const Signature& signature, size_t hash) {
    const std::scoped_lock lock(mutex_);
    const Entry* const entry = entries_.find(hash, [&](const Entry& each) { return each.words == signature.words(); });
    return entry != nullptr ? entry->fragment : nullptr;
  }

  void insert(const Signature& signature, size_t hash, const FragmentPointer& fragment) {
    const auto is_same = [&](const Entry& each) { return each.words == signature.words(); };
    const size_t words = signature.words().size() + fragment->key.whole().size();
    const std::scoped_lock lock(mutex_);
    entries_.insert(hash, is_same, {.words = signature.words(), .fragment = fragment}, words);
  }

 private:
  struct Entry {
    std::vector<uint64_t> words;
    FragmentPointer fragment;
  };

  std::mutex mutex_;
  LruTable<Entry> entries_{kMostFragments, kMostWords};
};

// Never destroyed, since static tensors may be differentiated during exit.
FragmentCache& cache() {
  static auto* const instance = new FragmentCache();
  return *instance;
}

// Records on stand-ins, so no node here is shared, and the capture needs no lock.
FragmentPointer make_fragment(std::span<const Value> parameters, const Recorder& record) {
  std::vector<Value> roots;
  roots.reserve(parameters.size());
  for (const Value& each : parameters) roots.push_back(input(each.dtype(), each.shape(), nullptr, each.node().device));
  const std::vector<Value> returned = record(roots);
  std::ranges::copy_if(returned, std::back_inserter(roots), [](const Value& each) { return static_cast<bool>(each); });
  Capture capture;
  capture.collect(roots);

  const auto parameter_count = static_cast<NodeId>(parameters.size());
  auto fragment = std::make_shared<Fragment>(
      Fragment{.key = KeyPart(std::move(capture.key), parameter_count), .scalars = std::move(capture.scalars)});
  for (const Capture::Entry& entry : capture.entries())
    fragment->origins.push_back({.provenance = entry.node->provenance, .device = entry.node->device});
  std::vector<NodeId> number_of(capture.entries().size(), Fragment::kNothing);
  for (const Value& value : returned) {
    const NodeId id = value ? value.node().position : Fragment::kNothing;
    if (id >= parameter_count && number_of[id] == Fragment::kNothing) {
      number_of[id] = parameter_count + static_cast<NodeId>(fragment->results.size());
      fragment->results.push_back({.node = id, .dtype = value.dtype(), .shape = value.shape()});
    }
    fragment->returned.push_back(id < parameter_count ? id : number_of[id]);
  }
  return fragment;
}

Ref<Node> make_node(const Op& op, ShapeRef shape, const Fragment::Origin& origin) {
  const ProvenanceScope scope(origin.provenance);
  Ref<Node> node = Node::make(op, shape);
  node->device = origin.device;
  return node;
}

std::vector<Value> record_call(const FragmentPointer& fragment, Operands parameters) {
  const Ref<Node> call = make_node({.primitive = Primitive::fragment}, {}, {});
  call->data = Data(fragment, reinterpret_cast<std::byte*>(const_cast<Fragment*>(fragment.get())));
  call->operands = std::move(parameters);
  for (const Value& parameter : call->operands) inherit_errors(*call, parameter.node());

  std::vector<Value> results;
  results.reserve(fragment->results.size());
  for (const Fragment::Result& result : fragment->results) {
    const Op op{.primitive = Primitive::fragment_result, .dtype = result.dtype, .detail = std::ssize(results)};
    Node& node = results.emplace_back(make_node(op, result.shape, fragment->origins[result.node])).node();
    node.operands.emplace_back(call);
    inherit_errors(node, *call);
  }
  const NodeId parameter_count = fragment->key.parameter_count();
  std::vector<Value> returned;
  returned.reserve(fragment->returned.size());
  for (const NodeId id : fragment->returned) {
    if (id == Fragment::kNothing) {
      returned.emplace_back();
    } else {
      returned.push_back(id < parameter_count ? call->operands[id] : results[id - parameter_count]);
    }
  }
  return returned;
}

// The call's results, as ordinary nodes.
Operands record_nodes(const Node& call) {
  const Fragment& fragment = fragment_of(call);
  const Graph graph = fragment.key.whole().decode(fragment.scalars);
  std::vector<Value> values(call.operands.begin(), call.operands.end());
  values.reserve(graph.nodes.size());
  while (values.size() < graph.nodes.size()) {
    const GraphNode& source = graph.nodes[values.size()];
    Ref<Node> node = make_node(source.op, source.shape, fragment.origins[values.size()]);
    if (source.op.primitive == Primitive::scalar)
      node->op.detail = static_cast<int64_t>(fragment.scalars[source.op.detail]);
    node->amount = source.amount;
    for (const NodeId operand : source.operands) node->operands.push_back(values[operand]);
    values.emplace_back(std::move(node));
  }
  Operands results;
  for (const Fragment::Result& result : fragment.results) results.push_back(values[result.node]);
  return results;
}

// Other threads may be reading the dtype, which stays.
void set_op(Node& node, const Op& op) {
  node.op.primitive = op.primitive;
  node.op.scalar_op = op.scalar_op;
  node.op.dim = op.dim;
  node.op.step = op.step;
  node.op.detail = op.detail;
}

// `result` takes the place of `real` if nothing else uses that, and otherwise becomes a view of it.
void become(Node& result, Value real) {
  Node& node = real.node();
  if (node.references() == 1 && !is_ready(real) && node.op.primitive != Primitive::piece) {
    set_op(result, node.op);
    result.operands = std::move(node.operands);
  } else {
    set_op(result, {.primitive = Primitive::reshape});
    result.operands = {std::move(real)};
  }
}

}  // namespace

std::vector<Value> record_as_fragment(Signature signature, Operands parameters, const Recorder& record) {
  for (const Value& parameter : parameters) {
    const Node& node = parameter.node();
    signature.add(node.shape.size(), (static_cast<uint32_t>(node.op.dtype) << 8) | static_cast<uint8_t>(node.device));
    for (const Size& extent : node.shape) signature.add_size(extent);
  }
  const std::span<const Value> given(parameters.data(), parameters.size());
  if (signature.has_symbols()) return record(given);

  const size_t hash = hash_words(signature.words());
  FragmentPointer fragment = cache().find(signature, hash);
  if (!fragment) {
    fragment = make_fragment(given, record);
    cache().insert(signature, hash, fragment);
  }
  return record_call(fragment, std::move(parameters));
}

std::span<const Value> sources_of(const Node& node) {
  if (is_packed_result(node) && is_unpacked(node.operands.front().node()))
    return {&node.operands.front().node().operands[node.op.detail], 1};
  return {node.operands.data(), node.operands.size()};
}

void unpack(Node& call) {
  call.operands = record_nodes(call);
  call.op.detail = 1;
}

void finish_unpacking(Node& result) {
  become(result, std::move(result.operands.front().node().operands[result.op.detail]));
}

void Unpacked::add(std::span<Node* const> results) {
  Operands real = record_nodes(calls_.emplace_back(results.front()->operands.front()).node());
  for (Node* const result : results) {
    results_.emplace_back(Ref<Node>(result));
    packed_.push_back({.op = result->op, .operands = result->operands});
    become(*result, std::move(real[result->op.detail]));
  }
  other_results_.insert(other_results_.end(), real.begin(), real.end());
}

Unpacked::~Unpacked() {
  for (size_t i = 0; i < packed_.size(); ++i) {
    set_op(results_[i].node(), packed_[i].op);
    results_[i].node().operands = std::move(packed_[i].operands);
  }
}

}  // namespace weft::trace
