#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "sinter/codegen/loops/ir.h"
#include "sinter/codegen/target/target.h"

namespace sinter::codegen {

/// What goes into an object file. Symbols are local to it, except for those of entries and exported data.
struct ObjectContents {
  struct Code {
    std::string symbol;
    Kernel kernel;
    const Target* target;
  };

  struct Pointer {
    std::size_t offset;
    std::string symbol;
    std::size_t addend = 0;
  };

  struct Data {
    std::string symbol;
    std::string_view bytes;
    std::vector<Pointer> pointers;  ///< By ascending offset. Each replaces 8 of the bytes.
    int alignment = 8;
    bool is_writable = false;
    bool is_exported = false;
  };

  /// `symbol(call, tensor...)` returns `callee(&descriptor, call, array of the tensors)`.
  struct Entry {
    std::string symbol;
    std::string callee;
    std::string descriptor;
    std::size_t tensor_count;
  };

  std::vector<Code> code;
  std::vector<Data> data;
  std::vector<Entry> entries;
  /// The symbols of words that may point to a `sinter_loaded`, which the object releases when it is unloaded.
  std::vector<std::string> released;
};

/// Position-independent ELF, for the architecture of the target.
[[nodiscard]] std::string write_object(const ObjectContents& contents, const Target& architecture);

/// A static library with one member.
[[nodiscard]] std::string write_archive(std::string_view object, const std::string& member_name);

}  // namespace sinter::codegen
