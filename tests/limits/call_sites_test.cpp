// This file is compiled with a line table, without which no call site is recorded.
#include "trace/call_sites.hpp"

#include <gtest/gtest.h>

#include <new>

#include "tests/limits/failing_allocations.hpp"

namespace weft::limits {
namespace {

TEST(CallSites, KeepTheirAddressesWhenAnAllocationFails) {
  ASSERT_FALSE(trace::program_file().empty());
  trace::CallSite site = trace::kUnknownSite;
  for (int64_t failing = 0; failing < 16 && site == trace::kUnknownSite; ++failing) {
    try {
      const FailingAllocations failure(failing, failing + 1);
      site = trace::current_call_site();
    } catch (const std::bad_alloc&) {
      continue;
    }
  }
  ASSERT_NE(site, trace::kUnknownSite);
  EXPECT_FALSE(trace::addresses_of(site).empty());
}

}  // namespace
}  // namespace weft::limits
