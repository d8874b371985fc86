#pragma once

#include <string>

#include "sinter/dsl/io/array.h"
#include "sinter/dsl/io/file.h"

namespace sinter::io {

/// Reads NumPy's format: versions 1 to 3, either axis order and either byte order. Where the stored
/// elements can be used as they are, the array shares the file's mapping.
Array load_npy(const std::string& path);
Array parse_npy(const FileBytes& file);

/// Takes any strides, and writes bf16 as u16. A failure leaves the old file whole.
void save_npy(const std::string& path, const sinter_tensor& tensor);

}  // namespace sinter::io
