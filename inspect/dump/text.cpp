// The text format: stable, so that two dumps can be compared line by line.
#include <sstream>
#include <utility>

#include "inspect/dump/formats.hpp"
#include "inspect/dump/words.hpp"
#include "weft/error.hpp"

namespace weft::inspection {
namespace {

enum class Remarks : uint8_t { phase, all };

std::string quoted_name(std::string_view name) {
  std::string text = "\"";
  for (const char letter : printable(name)) text.append(letter == '"' ? "\\" : "").push_back(letter);
  return text + '"';
}

void print_remarks(std::ostream& out, const Node& node, Remarks remarks) {
  const char* separator = "  # ";
  const auto remark = [&]() -> std::ostream& { return out << std::exchange(separator, ", "); };
  if (node.phase != Phase::forward) remark() << name_of(node.phase);
  if (!node.name.empty()) remark() << quoted_name(node.name);
  if (remarks != Remarks::all) return;
  if (!node.launches.empty()) remark() << (node.launches.size() == 1 ? "launch" : "launches");
  for (const int32_t launch : node.launches) out << ' ' << launch;
  if (!node.source.empty()) remark() << printable(node.source);
}

void print_trace(std::ostream& out, const Trace& trace, Remarks remarks) {
  for (const Symbol& symbol : trace.symbols) {
    out << symbol.name << " = " << symbol.source << (symbol.bound.empty() ? "" : ", at most ") << symbol.bound << '\n';
  }
  for (size_t id = 0; id < trace.nodes.size(); ++id) {
    const Node& node = trace.nodes[id];
    out << '%' << id << ": " << type_of(node) << " = " << printable(node.op);
    for (size_t i = 0; i < node.operands.size(); ++i) out << (i == 0 ? "(%" : ", %") << node.operands[i].node;
    if (!node.operands.empty()) out << ')';
    if (!node.attributes.empty()) out << ' ' << printable(node.attributes);
    print_remarks(out, node, remarks);
    out << '\n';
  }
  out << "return";
  for (size_t i = 0; i < trace.outputs.size(); ++i) out << (i == 0 ? " %" : ", %") << trace.outputs[i];
  out << '\n';
}

void print_field(std::ostream& out, std::string_view label, std::string_view text) {
  if (!text.empty()) out << label << ": " << printable(text) << '\n';
}

// "%4 mul", with its name if it has one.
std::string mention(const Report& report, int32_t id) {
  const Node& node = report.recorded.nodes[id];
  return '%' + std::to_string(id) + ' ' + printable(node.op) + (node.name.empty() ? "" : ' ' + quoted_name(node.name));
}

void print_launches(std::ostream& out, const Report& report) {
  std::vector<std::vector<const Boundary*>> reads(report.launches.size());
  for (const Boundary& boundary : report.boundaries) reads[boundary.to].push_back(&boundary);

  for (size_t id = 0; id < report.launches.size(); ++id) {
    const Launch& launch = report.launches[id];
    out << "launch " << id << ": " << counted(launch.kernels.size(), "kernel") << ", "
        << counted(launch.threads, "thread") << ", reads " << bytes_text(launch.bytes_read) << ", writes "
        << bytes_text(launch.bytes_written) << ", " << counted(launch.flops, "flop") << '\n';
    print_field(out, "  why it is apart", launch.reason);
    for (const Boundary* boundary : reads[id]) {
      out << "  from launch " << boundary->from << ": " << printable(boundary->buffer);
      if (boundary->node != kNone) out << " (" << mention(report, boundary->node) << ')';
      out << ", " << bytes_text(boundary->bytes) << ": " << printable(boundary->reason) << '\n';
    }
    for (const Kernel& kernel : launch.kernels) {
      out << "  fusion group " << kernel.group << ": " << kernel.kind << ' ' << kernel.extents;
      if (!kernel.ops.empty()) out << ' ' << kernel.ops;
      if (kernel.listing != kNone) out << ", listing " << kernel.listing;
      out << '\n';
    }
  }
}

void print_memory(std::ostream& out, const Report& report) {
  const Memory& memory = report.memory;
  out << "arena: " << counted(memory.arena_bytes, "byte") << '\n';
  out << "scratch: " << counted(memory.scratch_bytes, "byte") << " a thread\n";
  for (const Buffer& buffer : memory.buffers) {
    out << printable(buffer.name) << ": " << counted(buffer.bytes, "byte");
    if (buffer.place == Place::arena || buffer.place == Place::scratch) {
      out << " at " << name_of(buffer.place) << " + " << buffer.offset;
    }
    if (buffer.first_launch != kNone) out << ", launch " << buffer.first_launch;
    if (buffer.last_launch != buffer.first_launch) out << " to " << buffer.last_launch;
    if (!buffer.reuses.empty()) out << ", written over " << printable(buffer.reuses);
    if (buffer.node != kNone) out << ", holds " << mention(report, buffer.node);
    out << '\n';
  }
}

}  // namespace

std::string to_text(const Trace& trace) {
  std::ostringstream out = plain_stream();
  print_trace(out, trace, Remarks::phase);
  return out.str();
}

std::string to_text(const Report& report) {
  std::ostringstream out = plain_stream();
  print_field(out, "title", report.title);
  out << summary_of(report) << '\n';
  print_field(out, "target", report.target);
  print_field(out, "evaluated for", report.cause);
  print_field(out, "not in the cache", report.miss);
  for (const std::string& note : report.notes) print_field(out, "note", note);

  print_trace(out << "\n== recorded ==\n", report.recorded, Remarks::all);
  print_trace(out << "\n== simplified ==\n", report.simplified, Remarks::all);
  print_launches(out << "\n== launches ==\n", report);
  out << "\n== schedule ==\n" << report.schedule;
  print_memory(out << "\n== memory ==\n", report);
  for (size_t id = 0; id < report.listings.size(); ++id) {
    const Listing& listing = report.listings[id];
    out << "\n== listing " << id << ": " << printable(listing.title) << " ==\n" << listing.ir;
    if (!listing.ir.empty() && !listing.code.empty()) out << '\n';
    out << listing.code;
  }
  return out.str();
}

}  // namespace weft::inspection
