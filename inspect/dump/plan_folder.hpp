// The folder that WEFT_DUMP fills: a set of files for each plan, and an index page.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "inspect/dump/report.hpp"
#include "jit/meter.hpp"

namespace weft::inspection {

// WEFT_DUMP, or empty. It is read once.
const std::string& dump_folder();

// Any thread may use it. Its errors begin with WEFT_DUMP.
class PlanFolder {
 public:
  // A program whose shapes keep changing would otherwise fill the disk.
  static constexpr int64_t kMostPlans = 500;

  // Creates the folder if need be.
  explicit PlanFolder(const std::filesystem::path& path);

  void add(int64_t plan, Report report, std::shared_ptr<const jit::PlanMeter> meter);
  // Makes the index say that there were more plans.
  void note_overflow();
  // Writes the pages and the JSON again, with the mean time of each launch's runs so far.
  void add_times();

 private:
  struct Entry {
    std::string row;  // In the index.
    std::shared_ptr<const jit::PlanMeter> meter;
    std::unique_ptr<Report> report;  // Null if there was no room to keep it.
  };

  void write(int64_t plan, const Report& report, const char* extension) const;
  void write_index() const;

  std::filesystem::path path_;
  std::mutex mutex_;
  std::map<int64_t, Entry> entries_;
  size_t kept_nodes_ = 0;
  bool has_overflowed_ = false;
};

}  // namespace weft::inspection
