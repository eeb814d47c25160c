// The JSON format, which the page reads too. docs/inspection.md lists its fields.
#include <nlohmann/json.hpp>

#include "inspect/dump/formats.hpp"
#include "inspect/dump/repeats.hpp"
#include "inspect/dump/words.hpp"

namespace weft::inspection {

using nlohmann::json;

namespace {

json index_or_null(int32_t index) { return index == kNone ? json() : json(index); }

// Takes each key, and then its value. nlohmann's brace syntax would allocate an array for every pair.
template <class Value, class... Rest>
void set_fields(json& object, const char* key, Value&& value, Rest&&... rest) {
  object[key] = std::forward<Value>(value);
  if constexpr (sizeof...(rest) > 0) set_fields(object, std::forward<Rest>(rest)...);
}

}  // namespace

// nlohmann finds these by argument-dependent lookup, so they cannot be in the unnamed namespace.

void to_json(json& out, const Symbol& symbol) {
  set_fields(out, "name", symbol.name, "source", symbol.source, "bound", symbol.bound);
}

void to_json(json& out, const Operand& operand) { set_fields(out, "node", operand.node, "range", operand.range); }

void to_json(json& out, const Repeat& repeat) { set_fields(out, "copies", repeat.copies, "parts", repeat.parts); }

void to_json(json& out, const Listing& listing) {
  set_fields(out, "title", listing.title, "ir", listing.ir, "code", listing.code);
}

void to_json(json& out, const Node& node) {
  set_fields(out, "op", node.op, "attributes", node.attributes, "value", node.value, "kind", name_of(node.kind),
             "dtype", node.dtype, "shape", node.shape, "operands", node.operands, "name", node.name, "called",
             node.called, "module", node.module, "source", node.source, "phase", name_of(node.phase), "role",
             name_of(node.role), "kernels", node.launches);
}

void to_json(json& out, const Kernel& kernel) {
  set_fields(out, "kind", kernel.kind, "extents", kernel.extents, "ops", kernel.ops, "strand", kernel.group, "listing",
             index_or_null(kernel.listing));
}

void to_json(json& out, const Launch& launch) {
  set_fields(out, "threads", launch.threads, "bytes_read", launch.bytes_read, "bytes_written", launch.bytes_written,
             "flops", launch.flops, "reason", launch.reason, "runs", launch.runs, "seconds", launch.seconds, "stages",
             launch.kernels);
}

void to_json(json& out, const Boundary& boundary) {
  set_fields(out, "from", boundary.from, "to", boundary.to, "node", index_or_null(boundary.node), "buffer",
             boundary.buffer, "bytes", boundary.bytes, "reason", boundary.reason);
}

void to_json(json& out, const Buffer& buffer) {
  set_fields(out, "name", buffer.name, "node", index_or_null(buffer.node), "bytes", buffer.bytes, "place",
             name_of(buffer.place), "offset", buffer.offset, "first_kernel", index_or_null(buffer.first_launch),
             "last_kernel", index_or_null(buffer.last_launch), "reuses", buffer.reuses);
}

void to_json(json& out, const Memory& memory) {
  set_fields(out, "arena_bytes", memory.arena_bytes, "scratch_bytes", memory.scratch_bytes, "buffers", memory.buffers);
}

namespace {

// A user's label may hold any bytes, so invalid UTF-8 is replaced.
std::string serialized(const json& value) {
  return value.dump(/*indent=*/-1, ' ', /*ensure_ascii=*/false, json::error_handler_t::replace);
}

// Without its closing brace, so that more members can follow.
std::string open_object(const json& object) {
  std::string text = serialized(object);
  text.pop_back();
  return text;
}

// Nodes are most of a report, so they are written one at a time, each on a line. Building them all as one json value
// makes a large dump twice as slow.
void append_trace(std::string& text, const Trace& trace) {
  json head;
  set_fields(head, "symbols", trace.symbols, "outputs", trace.outputs, "repeats", find_repeats(trace));
  text += open_object(head) + R"(,"nodes":[)";
  json record;
  for (const Node& node : trace.nodes) {
    text += record.is_null() ? "\n" : ",\n";
    to_json(record, node);
    text += serialized(record);
  }
  text += "]}";
}

}  // namespace

std::string to_json(const Report& report) {
  json head;
  set_fields(head, "format", "weft-graph", "version", kJsonVersion, "title", report.title, "cause", report.cause,
             "miss", report.miss, "target", report.target, "notes", report.notes, "kernels", report.launches,
             "boundaries", report.boundaries, "listings", report.listings, "schedule", report.schedule, "memory",
             report.memory);
  std::string text = open_object(head);
  append_trace(text += R"(,"recorded":)", report.recorded);
  append_trace(text += R"(,"simplified":)", report.simplified);
  text += "}\n";
  return text;
}

}  // namespace weft::inspection
