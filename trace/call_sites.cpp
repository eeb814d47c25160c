#include "trace/call_sites.hpp"
#include "trace/immortal.hpp"

#include <link.h>
#include <pthread.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <functional>
#include <map>
#include <mutex>
#include <span>
#include <tuple>

namespace weft::trace {
namespace {

constexpr size_t kMostFrames = 32;
constexpr size_t kMostSites = size_t{1} << 16;

struct AddressRange {
  uintptr_t begin = 0;
  uintptr_t end = 0;

  bool holds(uintptr_t address) const { return address >= begin && address < end; }
};

struct Program {
  std::string file;
  uintptr_t load_bias = 0;
  AddressRange code;
  bool has_lines = false;
};

template <class Record>
Record read_at(std::ifstream& file, uint64_t offset) {
  Record record{};
  file.seekg(static_cast<std::streamoff>(offset));
  file.read(reinterpret_cast<char*>(&record), sizeof(record));
  return record;
}

bool file_has_line_table(const std::string& path) {
  constexpr auto kWanted = std::to_array(".debug_line");
  std::ifstream file(path, std::ios::binary);
  const auto header = read_at<ElfW(Ehdr)>(file, 0);
  const auto section = [&](uint64_t index) {
    return read_at<ElfW(Shdr)>(file, header.e_shoff + (index * header.e_shentsize));
  };
  const uint64_t names = section(header.e_shstrndx).sh_offset;
  for (uint64_t index = 0; index < header.e_shnum && file; ++index) {
    if (read_at<std::array<char, kWanted.size()>>(file, names + section(index).sh_name) == kWanted) return true;
  }
  return false;
}

int find_own_code(dl_phdr_info* object, size_t /*size*/, void* result) {
  const auto own_address = reinterpret_cast<uintptr_t>(&find_own_code);
  for (const ElfW(Phdr) & segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
    const uintptr_t begin = object->dlpi_addr + segment.p_vaddr;
    const AddressRange range{.begin = begin, .end = begin + segment.p_memsz};
    if (segment.p_type != PT_LOAD || !range.holds(own_address)) continue;
    *static_cast<Program*>(result) = {.file = object->dlpi_name, .load_bias = object->dlpi_addr, .code = range};
    return 1;
  }
  return 0;
}

Program find_program() {
  Program program;
  dl_iterate_phdr(find_own_code, &program);
  std::error_code ignored;
  program.file = std::filesystem::canonical(program.file.empty() ? "/proc/self/exe" : program.file, ignored);
  program.has_lines = file_has_line_table(program.file);
  return program;
}

// Never destroyed, since the destructor of a static object may record.
const Program& program() {
  static const Program& found = *new Program(find_program());
  return found;
}

struct SiteKey {
  const char* op = nullptr;
  Label module = kNoLabel;
  std::vector<uint64_t> addresses;

  // By the op's text, since one name may be several literals.
  auto order() const {
    return std::make_tuple(module, std::string_view(op != nullptr ? op : ""), std::cref(addresses));
  }
  bool operator<(const SiteKey& other) const { return order() < other.order(); }
};

struct SiteTable {
  std::mutex mutex;
  std::map<SiteKey, CallSite> sites;
  std::vector<const SiteKey*> keys;  // Site n is at n - 1.
};

SiteTable& site_table() { return immortal<SiteTable>(); }

[[gnu::noinline]] CallSite intern_site(std::span<const uint64_t> addresses) {
  SiteTable& table = site_table();
  SiteKey key{.op = current_caller.op, .module = current_caller.module, .addresses{addresses.begin(), addresses.end()}};
  const std::scoped_lock lock(table.mutex);
  if (const auto found = table.sites.find(key); found != table.sites.end()) return found->second;
  if (table.keys.size() == kMostSites) return kUnknownSite;
  // The list grows first, so that a failure to allocate leaves no site without its key.
  table.keys.push_back(nullptr);
  const auto added = table.sites.emplace(std::move(key), static_cast<CallSite>(table.keys.size())).first;
  table.keys.back() = &added->first;
  return added->second;
}

const SiteKey& key_of(CallSite site) {
  SiteTable& table = site_table();
  const std::scoped_lock lock(table.mutex);
  return *table.keys[site - 1];
}

constexpr uint64_t mixed_in(uint64_t hash, uint64_t word) { return (hash ^ word) * 0x9E3779B97F4A7C15; }

// Every node asks for its site, so each thread has a cache in front of the table and its lock. `stack_hash` is that of
// the addresses.
CallSite site_of(std::span<const uint64_t> addresses, uint64_t stack_hash) {
  struct Recent {
    uint64_t hash;
    CallSite site;
  };
  constexpr int kIndexBits = 10;
  static thread_local constinit std::array<Recent, 1 << kIndexBits> recent{};

  const uint64_t hash =
      mixed_in(mixed_in(stack_hash, reinterpret_cast<uintptr_t>(current_caller.op)), current_caller.module);
  Recent& known = recent[hash >> (64 - kIndexBits)];
  if (known.hash != hash) known = {.hash = hash, .site = intern_site(addresses)};
  return known.site;
}

AddressRange find_own_stack() {
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return {};
  void* lowest = nullptr;
  size_t size = 0;
  pthread_attr_getstack(&attributes, &lowest, &size);
  pthread_attr_destroy(&attributes);
  const auto begin = reinterpret_cast<uintptr_t>(lowest);
  return {.begin = begin, .end = begin + size};
}

// What a frame pointer points at, on x86-64 and on AArch64.
struct Frame {
  const Frame* outer;
  uintptr_t return_address;
};

// weft keeps frame pointers, so the walk is right up to the user's first frame. Beyond that a frame may lack one, so
// the walk stops on leaving the stack, or at a word that is not a return address.
[[gnu::noinline, gnu::no_sanitize_address, gnu::no_sanitize_thread]] CallSite walk_stack(const Program& program) {
  static thread_local const AddressRange stack = find_own_stack();

  std::array<uint64_t, kMostFrames> addresses;
  size_t count = 0;
  uint64_t hash = 0;
  for (const auto* frame = static_cast<const Frame*>(__builtin_frame_address(0)); count < kMostFrames;
       frame = frame->outer) {
    const auto address = reinterpret_cast<uintptr_t>(frame);
    if (address % alignof(Frame) != 0 || !stack.holds(address) || !stack.holds(address + sizeof(Frame))) break;
    if (!program.code.holds(frame->return_address)) break;
    addresses[count++] = frame->return_address - 1 - program.load_bias;
    hash = mixed_in(hash, frame->return_address);
    if (frame->outer <= frame) break;
  }
  return site_of({addresses.data(), count}, hash);
}

}  // namespace

CallSite current_call_site() {
  const Program& own = program();
  return own.has_lines ? walk_stack(own) : site_of({}, 0);
}

bool has_line_table() { return program().has_lines; }

Caller caller_of(CallSite site) {
  if (site == kUnknownSite) return {};
  const SiteKey& key = key_of(site);
  return {.op = key.op, .module = key.module};
}

const std::string& program_file() { return program().file; }

std::vector<uint64_t> addresses_of(CallSite site) {
  if (site == kUnknownSite) return {};
  return key_of(site).addresses;
}

}  // namespace weft::trace
