#include "trace/pool.hpp"

namespace weft::trace {

size_t bytes_in_full_pool() noexcept {
#ifdef __SANITIZE_ADDRESS__
  return 0;  // Reuse would hide stale pointers from the sanitizer.
#else
  return size_t{8} << 20;
#endif
}

}  // namespace weft::trace
