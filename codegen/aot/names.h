#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "sinter/codegen/graph/graph.h"

namespace sinter::codegen {

/// The nearest name that C and C++ accept: `input.1` gives `input_1`, and `int` gives `int_`.
std::string to_identifier(std::string_view name);

/// Distinct identifiers for the names.
std::vector<std::string> to_identifiers(std::span<const std::string> names);

/// Throws an `Error` unless each graph's name can be that of a new C function.
void check_function_names(std::span<const Graph> graphs);

}  // namespace sinter::codegen
