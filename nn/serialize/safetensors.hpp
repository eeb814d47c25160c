// The safetensors format: the length of a JSON header in eight bytes, the header, and the tensors' bytes with no gaps.
#pragma once

#include "nn/serialize/files.hpp"
#include "weft/ivalue.hpp"
#include "weft/nn/ordered_dict.hpp"

namespace weft::serialize {

// Tensors, and strings, which go in the metadata.
using Entries = OrderedDict<std::string, IValue>;

void write_safetensors(const Entries& entries, const Sink& sink);
Entries read_safetensors(Source& source);

}  // namespace weft::serialize
