// Work that was recorded once, and is from then on recorded as a single node, with one more for each result. A step's
// backward pass has most of its nodes, and is the same every time. A capture copies the fragment's words into its key,
// so the compiler sees ordinary nodes. Anything that needs them one by one unpacks the fragment first.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "trace/key.hpp"
#include "trace/node.hpp"

namespace weft::trace {

// All that decides what some work records.
class Signature {
 public:
  // The address of `kind` tells one recorder from another.
  Signature(const char* kind, size_t likely_words) {
    words_.reserve(likely_words);
    add(reinterpret_cast<uintptr_t>(kind));
  }

  void add(uint64_t word) { words_.push_back(word); }
  void add(uint32_t high, uint32_t low) { add((uint64_t{high} << 32) | low); }
  void add(const Op& op) {
    for (const uint64_t word : std::bit_cast<std::array<uint64_t, 2>>(op)) add(word);
  }
  void add_size(const Size& size) {
    has_symbols_ |= !size.is_constant();
    add(size.is_constant() ? size.constant() : 0);
  }

  // Then it does not say all, and no fragment is made.
  bool has_symbols() const { return has_symbols_; }
  const std::vector<uint64_t>& words() const { return words_; }

 private:
  std::vector<uint64_t> words_;
  bool has_symbols_ = false;
};

// Its nodes are numbered as in its key: the parameters, and then its own.
struct Fragment {
  static constexpr NodeId kNothing = -1;

  struct Origin {
    Provenance provenance;
    DeviceId device = kHost;
  };

  // One of its own nodes that the recorder returned, however often.
  struct Result {
    NodeId node = 0;
    ScalarType dtype = kFloat32;
    Shape shape;
  };

  KeyPart key;
  std::vector<uint64_t> scalars{};
  std::vector<Origin> origins{};  // By node.
  std::vector<Result> results{};
  std::vector<NodeId> returned{};  // A parameter, or the parameters' count plus a result's number, or kNothing.
};

// It may use no value but its parameters, and of those only their dtypes, shapes and devices. It may return null
// values, and may record no check.
using Recorder = std::function<std::vector<Value>(std::span<const Value> parameters)>;

// What `record` would return. It is called only if the signature is new.
std::vector<Value> record_as_fragment(Signature signature, Operands parameters, const Recorder& record);

// The rest needs the evaluation lock. A `call` is a node whose primitive is `fragment`.

inline const Fragment& fragment_of(const Node& call) { return *reinterpret_cast<const Fragment*>(call.data.get()); }
inline bool is_unpacked(const Node& call) { return call.op.detail != 0; }

// What a walk outside a capture should follow from `node`: its operands, but never those of an unpacked call, since
// each of those belongs to one result, and may have been taken.
std::span<const Value> sources_of(const Node& node);

inline bool is_packed_result(const Node& node) {
  return node.op.primitive == Primitive::fragment_result && node.state.load(std::memory_order_relaxed) != State::ready;
}

// Records the fragment's nodes. Each of the call's results becomes one of them when it is next captured.
void unpack(Node& call);
void finish_unpacking(Node& result);

// While it lives, some results are unpacked. Their calls are left as they were.
class Unpacked {
 public:
  Unpacked() = default;
  Unpacked(const Unpacked&) = delete;
  Unpacked& operator=(const Unpacked&) = delete;
  ~Unpacked();

  // `results` are all of one call.
  void add(std::span<Node* const> results);
  // The calls still hold their parameters, and this holds each result.
  std::span<const Value> calls() const { return calls_; }
  std::span<const Value> results() const { return results_; }

 private:
  struct Packed {
    Op op;
    Operands operands;
  };

  std::vector<Value> results_;
  std::vector<Packed> packed_;  // By result: what it was.
  std::vector<Value> calls_;
  std::vector<Value> other_results_;
};

}  // namespace weft::trace
