// The JSON format, which the page reads too. docs/inspection.md lists its fields.
#include <array>
#include <charconv>
#include <cmath>
#include <concepts>

#include "inspect/dump/formats.hpp"
#include "inspect/dump/repeats.hpp"
#include "inspect/dump/words.hpp"

namespace weft::inspection {
namespace {

// An index that is null where it is kNone.
struct Reference {
  int32_t index = kNone;
};

// Each record of a list starts a line, so that files can be compared and searched.
class Writer {
 public:
  std::string finish(const Report& report) {
    write(report);
    return std::move(out_ += '\n');
  }

 private:
  // Takes each key, and then its value.
  template <class... Fields>
  void object(const Fields&... keys_and_values) {
    out_ += '{';
    fields(keys_and_values...);
    out_ += '}';
  }

  template <class Value, class... Fields>
  void fields(const char* key, const Value& value, const Fields&... rest) {
    out_.append("\"").append(key).append("\":");
    write(value);
    if constexpr (sizeof...(rest) > 0) {
      out_ += ',';
      fields(rest...);
    }
  }

  template <class Element>
  void write(const std::vector<Element>& list) {
    constexpr bool kIsInline =
        std::integral<Element> || std::same_as<Element, std::string> || std::same_as<Element, Operand>;
    out_ += '[';
    for (size_t i = 0; i < list.size(); ++i) {
      out_.append(i == 0 ? "" : ",").append(kIsInline ? "" : "\n");
      write(list[i]);
    }
    out_ += ']';
  }

  void write(std::string_view text) { out_ += json_string(text); }
  void write(std::integral auto number) { out_ += std::to_string(number); }
  void write(Reference reference) { out_ += reference.index == kNone ? "null" : std::to_string(reference.index); }

  void write(double number) {
    std::array<char, 32> digits{};
    out_.append(digits.data(), std::to_chars(digits.begin(), digits.end(), std::isfinite(number) ? number : 0).ptr);
  }

  void write(const Symbol& symbol) { object("name", symbol.name, "source", symbol.source, "bound", symbol.bound); }
  void write(const Operand& operand) { object("node", operand.node, "range", operand.range); }
  void write(const Repeat& repeat) { object("copies", repeat.copies, "parts", repeat.parts); }
  void write(const Listing& listing) { object("title", listing.title, "ir", listing.ir, "code", listing.code); }

  void write(const Node& node) {
    object("op", node.op, "attributes", node.attributes, "value", node.value, "kind", name_of(node.kind), "dtype",
           node.dtype, "shape", node.shape, "operands", node.operands, "name", node.name, "source", node.source,
           "phase", name_of(node.phase), "role", name_of(node.role), "kernels", node.kernels);
  }

  void write(const Trace& trace) {
    object("symbols", trace.symbols, "nodes", trace.nodes, "outputs", trace.outputs, "repeats", find_repeats(trace));
  }

  void write(const Stage& stage) {
    object("kind", stage.kind, "extents", stage.extents, "ops", stage.ops, "strand", stage.strand, "listing",
           Reference{stage.listing});
  }

  void write(const Kernel& kernel) {
    object("threads", kernel.threads, "bytes_read", kernel.bytes_read, "bytes_written", kernel.bytes_written, "flops",
           kernel.flops, "reason", kernel.reason, "runs", kernel.runs, "seconds", kernel.seconds, "stages",
           kernel.stages);
  }

  void write(const Boundary& boundary) {
    object("from", boundary.from, "to", boundary.to, "node", Reference{boundary.node}, "buffer", boundary.buffer,
           "bytes", boundary.bytes, "reason", boundary.reason);
  }

  void write(const Buffer& buffer) {
    object("name", buffer.name, "node", Reference{buffer.node}, "bytes", buffer.bytes, "place", name_of(buffer.place),
           "offset", buffer.offset, "first_kernel", Reference{buffer.first_kernel}, "last_kernel",
           Reference{buffer.last_kernel}, "reuses", buffer.reuses);
  }

  void write(const Memory& memory) {
    object("arena_bytes", memory.arena_bytes, "scratch_bytes", memory.scratch_bytes, "buffers", memory.buffers);
  }

  void write(const Report& report) {
    object("format", "weft-graph", "version", kJsonVersion, "title", report.title, "cause", report.cause, "miss",
           report.miss, "target", report.target, "notes", report.notes, "recorded", report.recorded, "simplified",
           report.simplified, "kernels", report.kernels, "boundaries", report.boundaries, "listings", report.listings,
           "schedule", report.schedule, "memory", report.memory);
  }

  std::string out_;
};

}  // namespace

std::string to_json(const Report& report) { return Writer().finish(report); }

}  // namespace weft::inspection
