// Where a node came from, and what the user calls it. Only dumps look at these: no key or plan depends on them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace weft::trace {

// The calls that led to a node, as trace/call_sites.hpp numbers them.
using CallSite = uint32_t;
constexpr CallSite kUnknownSite = 0;

struct Provenance {
  CallSite site : 31 = kUnknownSite;  // For a backward node, that of the op whose gradient it is part of.
  bool is_backward : 1 = false;
};

// For a node that this thread is making now.
Provenance current_provenance();
// Of the last node that this thread made.
CallSite last_call_site();

// While it lives, what this thread records has this provenance.
class ProvenanceScope {
 public:
  explicit ProvenanceScope(Provenance provenance);
  ~ProvenanceScope();
  ProvenanceScope(const ProvenanceScope&) = delete;
  ProvenanceScope& operator=(const ProvenanceScope&) = delete;

 private:
  Provenance outer_;
};

// For the gradient of an op that was called from `site`.
constexpr Provenance backward_of(CallSite site) { return {.site = site, .is_backward = true}; }

// A name, kept once for the process.
using Label = uint32_t;
constexpr Label kNoLabel = 0;

// No label if the name is empty, or is new once the table is full.
Label label_of(std::string_view name);
Label gradient_label(Label label);
std::string text_of(Label label);

}  // namespace weft::trace
