#include "trace/provenance.hpp"

#include <deque>
#include <mutex>
#include <unordered_map>
#include <utility>

#include "trace/call_sites.hpp"
#include "trace/immortal.hpp"

namespace weft::trace {
namespace {

thread_local constinit Provenance latest;
thread_local constinit Caller latest_caller;
// With no line table, a site depends only on the caller.
thread_local constinit bool is_site_of_caller = false;
thread_local constinit int open_scopes = 0;

// A program that makes up new names on every step must not grow without bound.
constexpr size_t kMostNames = size_t{1} << 18;
constexpr Label kGradientBit = Label{1} << 31;

struct Names {
  std::mutex mutex;
  std::deque<std::string> texts;  // Label n is at n - 1.
  std::unordered_map<std::string_view, Label> labels;
};

Names& names() { return immortal<Names>(); }

}  // namespace

Provenance current_provenance() {
  if (open_scopes > 0 || (is_site_of_caller && latest_caller == current_caller)) return latest;
  latest.site = current_call_site();
  is_site_of_caller = !has_line_table();
  latest_caller = current_caller;
  return latest;
}

CallSite last_call_site() { return latest_caller == current_caller ? latest.site : current_provenance().site; }

std::string_view op_of(CallSite site) {
  const char* const op = caller_of(site).op;
  return op != nullptr ? op : "";
}

std::string module_of(CallSite site) { return text_of(caller_of(site).module); }

ProvenanceScope::ProvenanceScope(Provenance provenance) : outer_(std::exchange(latest, provenance)) { ++open_scopes; }

ProvenanceScope::~ProvenanceScope() {
  latest = outer_;
  --open_scopes;
}

Label label_of(std::string_view name) {
  if (name.empty()) return kNoLabel;
  Names& table = names();
  const std::scoped_lock lock(table.mutex);
  if (const auto found = table.labels.find(name); found != table.labels.end()) return found->second;
  if (table.texts.size() == kMostNames) return kNoLabel;
  const std::string& text = table.texts.emplace_back(name);
  return table.labels[text] = static_cast<Label>(table.texts.size());
}

Label gradient_label(Label label) { return label == kNoLabel ? kNoLabel : label | kGradientBit; }

std::string text_of(Label label) {
  if (label == kNoLabel) return {};
  Names& table = names();
  const std::scoped_lock lock(table.mutex);
  return table.texts[(label & ~kGradientBit) - 1] + ((label & kGradientBit) != 0 ? ".grad" : "");
}

}  // namespace weft::trace
