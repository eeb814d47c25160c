// The safetensors format: the length of a JSON header in eight bytes, the header, and the tensors' bytes with no gaps.
#pragma once

#include "nn/serialize/files.hpp"

namespace weft::serialize {

// Strings go in the metadata.
void write_safetensors(const Entries& entries, const Sink& sink);
Entries read_safetensors(Source& source);

}  // namespace weft::serialize
