#pragma once

#include <string>

#include "sinter/dsl/io/array.h"
#include "sinter/dsl/io/file.h"

namespace sinter::io {

/// Reads NumPy's format: versions 1 to 3, either axis order and either byte order.
Array load_npy(const std::string& path, ReadOptions options = {});
Array parse_npy(const FileBytes& file);

/// Takes any strides, and writes bf16 as u16. A failure leaves the old file whole. A marked file differs only
/// in the padding of its header, which lets a program tell its own files from those of others.
void save_npy(const std::string& path, const sinter_tensor& tensor, bool is_marked = false);
[[nodiscard]] bool is_marked_npy(const std::string& path);

}  // namespace sinter::io
