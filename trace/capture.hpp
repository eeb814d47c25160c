// Serializes the live graph behind some root values into a plan key and its arguments, and decides which intermediate
// results to store as extra outputs. Everything here needs the evaluation lock.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "trace/key.hpp"
#include "trace/node.hpp"

namespace weft::trace {

// Which of the intermediate results that the program still refers to become outputs.
enum class Keep : uint8_t {
  worthwhile,  // Costly ones, and ones that are being computed for the second time.
  affordable,  // The same, but for huge matmuls, which a memory budget may need to block.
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
    uint32_t transient_references = 0;
    bool is_root = false;
    bool is_live = false;            // Referenced from outside the capture, perhaps through unstored users.
    bool is_retained = false;        // The same, not counting transient references.
    bool feeds_costly_work = false;  // These three are set only once a large result needs them.
    bool feeds_it_whole = false;     // And not only through a selection of some rows.
    bool feeds_scatter = false;      // Through nothing costly but huge matmuls.
  };

  // An input of two dims or more that outlives the run and is not being trained, such as a frozen weight.
  struct LastingInput {
    int32_t position = 0;  // In `inputs`.
    Value value;
  };

  // Lists the roots, which share a device, and their pending dependencies in topological order. The nodes that compute
  // symbolic sizes and error codes become roots too, so a result's shape and status are known once its elements are. A
  // root may become ready here, if it is a result of a call that has already run.
  void collect(std::span<const Value> roots);
  std::span<const Entry> entries() const { return entries_; }
  DeviceId device() const { return device_; }
  // Whether another thread is computing one of the nodes.
  bool has_running_nodes() const { return has_running_nodes_; }
  // Whether an external call is pending. No plan can be made until none is.
  bool has_external_work() const { return has_external_work_; }
  // Whether `node` is in the capture, and would become an output if the program still refers to it.
  bool would_keep(const Node& node) const;

  // After collect(), for a speculative backward pass: each handle copies a reference that the real one will drop.
  // Neither causes a result to be stored.
  void mark_transient(std::span<const Value> transient);

  // After collect(): these handles will be dropped if the plan succeeds, so their buffers may still be donated.
  void ignore_handles(std::span<const Value> handles);

  // After collect(): chooses the outputs and the donated inputs. Unless `will_run`, no node is changed.
  void choose_outputs(Keep keep, bool will_run = true);

  // A plan evicts the nodes from the CPU's cache. Prefetching them saves one miss for each node that is destroyed.
  void prefetch_nodes() const;

  // For each entry, its node in the graph that the key decodes to.
  std::vector<NodeId> graph_ids() const;
  // Indexed by the ids of that graph.
  std::vector<NodeNote> notes() const;

  // After choose_outputs(): tells other threads to wait for the outputs.
  void start_running();
  // Gives each output its element of `results`.
  void deliver();
  // Outputs that got no result are pending again, so a failed run loses nothing.
  void stop_running();

  // Releases every node and buffer. Needs no lock.
  void clear();

  Key key;
  std::vector<Data> inputs;
  std::vector<LastingInput> lasting_inputs;  // The last comes first.
  std::vector<uint64_t> scalars;
  std::vector<Value> outputs;
  std::vector<Data> results;
  std::vector<NodeId> foreign_nodes;  // Nodes whose buffers are not on device().

 private:
  struct Frame {
    Node* node;
    size_t next_operand;
  };

  // A multi-result call with some results that the program holds but the roots do not depend on.
  struct PartlyReadCall {
    Value call;
    std::vector<Value> unreached;  // Fresh `result` nodes for those results.
  };

  bool is_listed(const Node& node) const;
  bool is_listed(const Symbol& leaf) const;
  void mark_operands(const Node& node, bool Entry::* flag);
  void mark_costly_uses();
  bool has_backward_pass();
  bool can_be_blocked(const Entry& entry);
  bool is_needed_again(const Node& node);
  void note_computed(Node& node);
  void predict_rereading(bool has_reread) const;
  bool is_worth_storing(const Entry& costly);
  bool is_kept(const Entry& entry, Keep keep);
  bool is_all_that_remains(const Node& node) const;
  bool is_output(const Entry& entry, Keep keep);
  void note_input(NodeId id, int32_t position);
  void add_unreached_results();
  void add_root(Node& root);
  void visit(Node& root);
  void note_error_code(const Node& node);
  Node* unlisted_source(const Node& node) const;
  Payload add_scalar(uint64_t bits);
  Op with_amount_as_argument(Op op, const Size& amount);
  void list(Node& node, bool is_symbolic);
  void list_callee(Node& node);
  void list_with_symbols(const Node& node, const Op& op);
  void add_symbols_to_key();

  std::vector<Entry> entries_;
  std::vector<Symbol*> leaves_;
  std::vector<Node*> error_codes_;
  std::vector<Frame> stack_;
  std::vector<Node*> tuples_;
  std::vector<PartlyReadCall> partly_read_;
  DeviceId device_ = kHost;
  bool has_running_nodes_ = false;
  bool has_external_work_ = false;
  bool has_marked_costly_uses_ = false;
  bool is_speculative_ = false;
  std::optional<bool> has_backward_pass_;  // Found only once a huge value needs it.
};

}  // namespace weft::trace
