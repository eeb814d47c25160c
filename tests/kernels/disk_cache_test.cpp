#include "kernels/cuda/disk_cache.hpp"

#include <gtest/gtest.h>
#include <unistd.h>

#include <fstream>

#include "weft/error.hpp"

namespace weft::kernels::cuda {
namespace {

namespace fs = std::filesystem;

class DiskCacheTest : public testing::Test {
 protected:
  void TearDown() override { fs::remove_all(folder); }

  std::vector<fs::path> files() const { return {fs::directory_iterator(folder), fs::directory_iterator()}; }

  const fs::path folder = fs::temp_directory_path() / str("weft-disk-cache-", getpid());
  const std::string code{"line\n\0bytes", 11};
};

TEST_F(DiskCacheTest, FindsOnlyWhatWasStoredUnderTheSameKey) {
  DiskCache(folder, 1 << 20).store("key", code);
  const DiskCache cache(folder, 1 << 20);
  EXPECT_EQ(cache.find("key"), code);
  EXPECT_EQ(cache.find("ke"), std::nullopt);
  EXPECT_EQ(files().size(), 1);
}

TEST_F(DiskCacheTest, MissesAnEntryThatIsDamagedAnywhere) {
  DiskCache cache(folder, 1 << 20);
  cache.store("key", code);
  const fs::path file = files().front();
  for (size_t byte = fs::file_size(file); byte-- > 0;) {
    std::fstream(file).seekp(static_cast<std::streamoff>(byte)).put('\x7f');
    EXPECT_EQ(cache.find("key"), std::nullopt) << "byte " << byte;
    fs::resize_file(file, byte);
    EXPECT_EQ(cache.find("key"), std::nullopt) << byte << " bytes";
    cache.store("key", code);
    ASSERT_EQ(cache.find("key"), code);
  }
}

TEST_F(DiskCacheTest, StaysWithinItsLimitAndSparesOtherFiles) {
  fs::create_directories(folder);
  std::ofstream(folder / "notes") << std::string(50'000, 'x');
  DiskCache cache(folder, 20'000);
  for (int entry = 0; entry < 100; ++entry) {
    cache.store(str("key ", entry), std::string(1000, 'c'));
    uintmax_t bytes = 0;
    for (const fs::path& file : files()) bytes += fs::file_size(file);
    ASSERT_LE(bytes, 50'000 + 20'000);
  }
  EXPECT_TRUE(fs::exists(folder / "notes"));
  EXPECT_EQ(cache.find("key 0"), std::nullopt);
  EXPECT_GT(files().size(), 10);
}

// Permissions would not stop root, but a file in the folder's place does.
TEST_F(DiskCacheTest, DoesWithoutAFolderThatCannotBeWritten) {
  std::ofstream(folder) << "a file";
  DiskCache cache(folder / "cache", 1 << 20);
  cache.store("key", code);
  EXPECT_EQ(cache.find("key"), std::nullopt);
}

}  // namespace
}  // namespace weft::kernels::cuda
