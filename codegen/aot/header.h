#pragma once

#include <span>
#include <string>
#include <string_view>

#include "sinter/codegen/graph/graph.h"
#include "sinter/codegen/target/target.h"

namespace sinter::codegen {

/// How every generated header starts.
inline constexpr std::string_view kHeaderMark = "/* Written by Sinter.";

/// A C99 header that needs no other of Sinter's. For C++20 it adds overloads on `View`, if it can include
/// that.
[[nodiscard]] std::string write_header(std::span<const Graph> graphs, std::span<const Target> targets);

}  // namespace sinter::codegen
