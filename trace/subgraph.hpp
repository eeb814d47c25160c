// A cached subgraph is recorded once, on placeholders, and from then on as one call. It saves re-recording the backward
// pass, which has most of a step's nodes and rarely changes. Decoding a key inlines it, so it fuses like other work.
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

// The subgraph cache's key: everything that determines what a Recorder records.
class Signature {
 public:
  // The address of `kind` tells one recorder from another.
  Signature(const char* kind, size_t expected_words) {
    words_.reserve(expected_words);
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

  // Symbolic sizes are not encoded, so such a signature is never cached.
  bool has_symbols() const { return has_symbols_; }
  const std::vector<uint64_t>& words() const { return words_; }

 private:
  std::vector<uint64_t> words_;
  bool has_symbols_ = false;
};

class Subgraph final : public Callee {
 public:
  static constexpr NodeId kNothing = -1;

  // A distinct node of the body that the recorder returned.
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
  std::vector<NodeId> returned;  // By returned value: an index into the parameters and then the results.
};

// Records the body. It may use only its parameters, and depend only on their dtypes, shapes and devices. It may return
// null values, and must record no deferred check.
using Recorder = std::function<std::vector<Value>(std::span<const Value> parameters)>;

// Returns what `record` would, but calls it only on a cache miss.
std::vector<Value> call_subgraph(Signature signature, Operands parameters, const Recorder& record);

}  // namespace weft::trace
