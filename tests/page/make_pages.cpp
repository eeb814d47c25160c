// Writes the pages that page_test.py opens, into the folder that it is given.
#include <filesystem>
#include <iostream>

#include "inspect/dump/formats.hpp"
#include "inspect/dump/html.hpp"
#include "tests/support/sample_graphs.hpp"
#include "tests/support/sample_report.hpp"

int main(int argc, char** argv) try {
  using namespace weft;  // NOLINT(google-build-using-namespace)
  WEFT_CHECK(argc == 2, "usage: make_pages FOLDER");
  const std::filesystem::path folder = argv[1];
  const auto write = [&](const char* name, const std::string& page) {
    inspection::write_file("make_pages", folder / name, page);
  };
  const inspection::Report awkward = support::sample_report_saying(support::kAwkwardName);
  write("sample.html", to_html(support::sample_report()));
  write("empty.html", to_html(inspection::Report{}));
  write("awkward.html", to_html(awkward));
  write("awkward.name", support::kAwkwardName);
  write("index.html", inspection::index_page(index_row(awkward, "awkward"), ""));

  const ModeGuard fused(Mode::fused);
  support::lstm_graph(28).save(folder / "lstm.html");
  support::mixture_graph(8).save(folder / "mixture.html");
  Tensor centred = support::named_data({64, 64}, "x");
  for (int step = 0; step < 50; ++step) centred = (centred - centred.mean(0)).tanh();
  graph({centred}).save(folder / "centring.html");
  support::tangled_graph(10'000).save(folder / "tangled.html");
} catch (const weft::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
