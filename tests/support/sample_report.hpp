// A small report with every field in use, which no change to the compiler can alter.
#pragma once

#include <string>

#include "inspect/dump/report.hpp"

namespace weft::support {

// It tries to end a string, a label, a comment and a script, and to add an element of its own.
inline const std::string kAwkwardName = "a\"b'\\N\n</script><!--<img src=x id=planted>&amp;&made_up;]]>é";

// The pieces of x are swapped, summed by column in one kernel, and scaled by that sum in a second.
inline inspection::Report sample_report() {
  using inspection::Kind;
  using inspection::Phase;
  using inspection::Place;
  const inspection::Trace recorded{
      .symbols = {{.name = "s0", .source = "scalar 1", .bound = "8"}},
      .nodes = {{.op = "input",
                 .attributes = "0",
                 .kind = Kind::input,
                 .dtype = "float32",
                 .shape = {"s0", "6"},
                 .name = "x"},
                {.op = "split_with_sizes",
                 .attributes = "dim=1 start=0",
                 .kind = Kind::split,
                 .dtype = "float32",
                 .shape = {"s0", "2"},
                 .operands = {{0, "[:, 0:2]"}}},
                {.op = "split_with_sizes",
                 .attributes = "dim=1 start=2",
                 .kind = Kind::split,
                 .dtype = "float32",
                 .shape = {"s0", "4"},
                 .operands = {{0, "[:, 2:6]"}}},
                {.op = "cat",
                 .attributes = "dim=1",
                 .kind = Kind::join,
                 .dtype = "float32",
                 .shape = {"s0", "6"},
                 .operands = {{2, "[:, 0:4]"}, {1, "[:, 4:6]"}},
                 .launches = {0}},
                {.op = "reduce_add",
                 .attributes = "dims=[0]",
                 .kind = Kind::reduction,
                 .dtype = "float32",
                 .shape = {"6"},
                 .operands = {{3}},
                 .name = "total",
                 .source = "model.cpp:42",
                 .launches = {0}},
                {.op = "scalar", .attributes = "0", .value = "0.5", .kind = Kind::number, .dtype = "float32"},
                {.op = "mul",
                 .dtype = "float32",
                 .shape = {"6"},
                 .operands = {{4}, {5}},
                 .phase = Phase::backward,
                 .launches = {1}},
                {.op = "sub",
                 .dtype = "float32",
                 .shape = {"s0", "6"},
                 .operands = {{0}, {6}},
                 .phase = Phase::update,
                 .role = inspection::Role::update,
                 .launches = {1}}},
      .outputs = {7}};
  const inspection::Trace simplified{
      .nodes = {{.op = "input", .attributes = "0", .kind = Kind::input, .dtype = "float32", .shape = {"4", "6"}},
                {.op = "neg",
                 .dtype = "float32",
                 .shape = {"4", "6"},
                 .operands = {{0}},
                 .role = inspection::Role::result,
                 .launches = {1}}},
      .outputs = {1}};
  return {
      .title = "sample",
      .cause = "item",
      .miss = "no plan is near",
      .target = "avx2, 2 threads",
      .notes = {"A note."},
      .recorded = recorded,
      .simplified = simplified,
      .launches = {{.kernels = {{.kind = "loop", .extents = "[s0, 6]", .ops = "reduce_add", .listing = 0}},
                    .threads = 2,
                    .bytes_read = 1536,
                    .bytes_written = 24,
                    .flops = 24,
                    .runs = 3,
                    .seconds = 2.5e-6},
                   {.kernels = {{.kind = "loop", .extents = "[s0, 6]", .ops = "mul sub", .listing = 1},
                                {.kind = "pack", .extents = "[1, 6, 6]", .group = 1}},
                    .bytes_read = 120,
                    .bytes_written = 96,
                    .flops = 30,
                    .reason = "It needs a sum over all rows."}},
      .boundaries =
          {{.from = 0, .to = 1, .node = 4, .buffer = "temporary2", .bytes = 24, .reason = "Every row adds to it."}},
      .listings = {{.title = "loop", .ir = "%0 = load.float32 p0\n", .code = "vaddps ymm0, ymm0, [r10]\n"},
                   {.title = "interpreted loop", .ir = "%2 = sub.float32 %0, %1\n"}},
      .schedule = "launch 0: 2 threads\nlaunch 1: 1 thread\n",
      .memory = {
          .buffers =
              {{.name = "input0", .node = 0, .bytes = 96, .place = Place::input, .first_launch = 0, .last_launch = 1},
               {.name = "output0",
                .node = 7,
                .bytes = 96,
                .place = Place::output,
                .first_launch = 1,
                .last_launch = 1,
                .reuses = "input0"},
               {.name = "temporary2", .node = 4, .bytes = 24, .offset = 64, .first_launch = 0, .last_launch = 1},
               {.name = "temporary3", .bytes = 32, .place = Place::scratch, .first_launch = 1, .last_launch = 1}},
          .arena_bytes = 128,
          .scratch_bytes = 64}};
}

// The same, with `text` wherever a user's words can reach.
inline inspection::Report sample_report_saying(const std::string& text) {
  inspection::Report report = sample_report();
  report.title = report.cause = report.miss = report.notes[0] = text;
  report.launches[1].reason = report.boundaries[0].reason = text;
  for (inspection::Node& node : report.recorded.nodes) node.name = node.source = text;
  return report;
}

}  // namespace weft::support
