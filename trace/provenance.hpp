// Where a node came from: the user's source line, the op that was called, and the module that was running. Dumps use
// it. A plan depends only on `is_backward`, by which out-of-memory recovery finds gradients too. A cached subgraph
// stores its nodes' provenance, so call sites are part of its signature.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace weft::trace {

// A name, interned for the life of the process.
using Label = uint32_t;
constexpr Label kNoLabel = 0;

// No label if the name is empty, or is new once the table is full.
Label label_of(std::string_view name);
Label gradient_label(Label label);
std::string text_of(Label label);

// The op and the module that a thread is in.
struct Caller {
  const char* op = nullptr;  // A string literal, or null outside any op.
  Label module = kNoLabel;

  bool operator==(const Caller&) const = default;
};

// A caller and its call stack, interned by trace/call_sites.hpp.
using CallSite = uint32_t;
constexpr CallSite kUnknownSite = 0;

// The op that the user called, such as "dropout", or "" if it is not known. A view records nothing until it is read,
// so its nodes belong to the op that reads it first.
std::string_view op_of(CallSite site);
// The path of the innermost module that was running, such as "blocks.0.attn", or "" if there was none.
std::string module_of(CallSite site);

struct Provenance {
  CallSite site : 31 = kUnknownSite;  // For a backward node, that of the op whose gradient it is part of.
  bool is_backward : 1 = false;
};

// For the gradient of an op that was called from `site`.
constexpr Provenance backward_of(CallSite site) { return {.site = site, .is_backward = true}; }

// For a node that this thread is making now.
Provenance current_provenance();
// The same site, with no second walk of the stack if the current op has already made a node.
CallSite last_call_site();

// Gives this provenance to every node that the thread records within the scope.
class ProvenanceScope {
 public:
  explicit ProvenanceScope(Provenance provenance);
  ~ProvenanceScope();
  ProvenanceScope(const ProvenanceScope&) = delete;
  ProvenanceScope& operator=(const ProvenanceScope&) = delete;

 private:
  Provenance outer_;
};

inline thread_local constinit Caller current_caller;

// Attributes the nodes recorded within the scope to `op`. The outermost scope wins, since that is the user's call.
class OpScope {
 public:
  explicit OpScope(const char* op) : outer_(current_caller.op) {
    if (outer_ == nullptr) current_caller.op = op;
  }
  ~OpScope() { current_caller.op = outer_; }
  OpScope(const OpScope&) = delete;
  OpScope& operator=(const OpScope&) = delete;

 private:
  const char* outer_;
};

}  // namespace weft::trace
