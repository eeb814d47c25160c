// Turns the live graph behind some values into a key and its arguments, and decides which results to keep.
// Everything here needs the evaluation lock.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "trace/key.hpp"
#include "trace/node.hpp"

namespace weft::trace {

// Which results are kept besides the roots, of those that something can still ask for.
enum class Keep : uint8_t {
  worthwhile,  // Costly ones, and ones that are being computed for the second time.
  all,         // All but views, which cost nothing to repeat.
};

// What dumps know of a node, besides what is in the key.
struct NodeNote {
  Provenance provenance;
  Label label = kNoLabel;
};

// Reusable, so that a cached step allocates nothing here.
class Capture {
 public:
  struct Entry {
    Node* node = nullptr;
    uint32_t uses = 0;  // By other entries.
    uint32_t fleeting_references = 0;
    bool is_root = false;
    bool is_wanted = false;  // It can still be reached after the evaluation.
    bool is_held = false;    // The same, but not by fleeting references alone.
    bool feeds_costly_work = false;
  };

  // The roots are on one device. Lists them and what they depend on, operands first. A node that is not pending ends
  // the search, but for the sources of its sizes. Those count as roots, as error codes do, so that a result's shape and
  // status are known once its elements are. A root may turn out to be ready, if it is a result of a call that has run.
  void collect(std::span<const Value> roots);
  std::span<const Entry> entries() const { return entries_; }
  DeviceId device() const { return device_; }
  bool has(State state) const { return (states_seen_ & state_bit(state)) != 0; }
  // Whether an external call is pending. No plan can be made until none is.
  bool has_external_work() const { return has_external_work_; }
  // Whether `node` is listed, and will be kept if anything can still ask for it.
  bool would_keep(const Node& node) const;

  // After collect(): no result is kept for the sake of these handles, or of the one that each was copied from.
  void discount(std::span<const Value> fleeting);

  // After collect(): each of these handles will be dropped if the plan succeeds, so it keeps no buffer from being
  // reused.
  void ignore_handles(std::span<const Value> handles);

  // After collect(): fills in the fields below.
  void choose_outputs(Keep keep) { choose_outputs(keep, true); }
  // The same, for work that will not be run. It leaves no mark on any node.
  void preview_outputs(Keep keep) { choose_outputs(keep, false); }

  // Brings the nodes back into the cache, all at once. After a plan has run, destroying them would wait for each in
  // turn.
  void prefetch_nodes() const;

  // For each entry, its node in the graph that the key decodes to.
  std::vector<NodeId> graph_ids() const;
  // For each node of that graph.
  std::vector<NodeNote> notes() const;

  // After choose_outputs(): tells other threads to wait for the outputs.
  void start_running();
  // Hands the outputs their results.
  void deliver(std::vector<Data> results);
  // Outputs that got no result are pending again, so a failed run loses nothing.
  void stop_running();

  // Lets go of every node and buffer. Needs no lock.
  void clear();

  Key key;
  std::vector<Data> inputs;
  std::vector<uint64_t> scalars;
  std::vector<Value> outputs;
  std::vector<NodeId> strangers;  // The nodes whose memory is, or would be, on another device.

 private:
  struct Frame {
    Node* node;
    size_t next_operand;
  };

  // A tuple with results that this capture did not reach, but that something holds.
  struct PartlyReadCall {
    Value call;
    std::vector<Value> unreached;  // New nodes, which stand for those results.
  };

  static uint32_t state_bit(State state) { return 1U << static_cast<uint32_t>(state); }
  bool is_listed(const Node& node) const;
  bool is_listed(const Symbol& leaf) const;
  void mark_operands(const Node& node, bool Entry::* flag);
  void choose_outputs(Keep keep, bool will_run);
  bool is_output(const Entry& entry, Keep keep) const;
  void add_unreached_results();
  void add_root(Node& root);
  void visit(Node& root);
  void note_error_code(const Node& node);
  Node* unlisted_source(const Node& node) const;
  void list(Node& node);
  void list_callee(Node& node);
  void list_any_kind(const Node& node, State state);
  void list_with_symbols(const Node& node, const Op& op);
  void add_to_key(Op op, ShapeRef shape, const Size& amount, size_t operand_count);
  void add_symbols_to_key();

  std::vector<Entry> entries_;
  std::vector<Symbol*> leaves_;
  std::vector<Node*> error_codes_;
  std::vector<Frame> stack_;
  std::vector<Node*> tuples_;
  std::vector<PartlyReadCall> partly_read_;
  DeviceId device_ = kHost;
  uint32_t states_seen_ = 0;
  bool has_external_work_ = false;
};

}  // namespace weft::trace
