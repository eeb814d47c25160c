// A cached subgraph: work that is recorded once, on placeholders, and from then on as one call. A step's backward pass
// has most of its nodes, and is the same on every step. The compiler sees the nodes inside, since decoding inlines
// them.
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

  // Then it does not say all, and nothing is cached.
  bool has_symbols() const { return has_symbols_; }
  const std::vector<uint64_t>& words() const { return words_; }

 private:
  std::vector<uint64_t> words_;
  bool has_symbols_ = false;
};

class Subgraph final : public Callee {
 public:
  static constexpr NodeId kNothing = -1;

  // A node of the body that the recorder returned, however often.
  struct Result {
    NodeId node = 0;
    ValueType type;
  };

  std::string name() const override { return "subgraph"; }

  Key body;  // Its first nodes are the parameters. It marks the results as outputs.
  size_t form_hash = 0;
  NodeId parameter_count = 0;
  ptrdiff_t numbers_of_parameters = 0;
  std::vector<uint64_t> scalars;
  std::vector<Provenance> provenances;  // By node of the body.
  std::vector<Result> results;
  std::vector<NodeId> returned;  // A parameter, or the parameters' count plus a result's position, or kNothing.
};

// It may use no value but its parameters, and of those only their dtypes, shapes and devices. It may return null
// values, and may record no check.
using Recorder = std::function<std::vector<Value>(std::span<const Value> parameters)>;

// What `record` would return. It is called only if the signature is new.
std::vector<Value> call_subgraph(Signature signature, Operands parameters, const Recorder& record);

}  // namespace weft::trace
