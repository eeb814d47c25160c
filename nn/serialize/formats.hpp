// Tells the formats of checkpoints apart, by their contents.
#pragma once

#include "nn/serialize/files.hpp"

namespace weft::serialize {

// safetensors, a file of torch.save, or an .npz.
Entries read_checkpoint(Source& source);
// The same, or a model's folder, or its index of shards.
Entries read_checkpoint(const std::string& path);

// One .npy file.
Tensor read_npy(Source& source);

}  // namespace weft::serialize
