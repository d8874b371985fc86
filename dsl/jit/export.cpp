#include "sinter/dsl/jit/export.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <sstream>

namespace sinter {

std::vector<Export>& exports() {
  static std::vector<Export> all;
  return all;
}

namespace detail {
namespace {

std::vector<std::string> split_names(std::string_view list) {
  std::string spaced(list);
  std::ranges::replace(spaced, ',', ' ');
  std::istringstream stream(spaced);
  std::vector<std::string> names;
  for (std::string name; stream >> name;) names.push_back(name);
  return names;
}

/// One name for each parameter, given one for each or one for each tree of them.
std::vector<std::string> spread(std::vector<std::string> names, const std::vector<int>& leaves,
                                std::size_t total) {
  if (names.size() == total || names.size() != leaves.size()) return names;
  std::vector<std::string> result;
  for (std::size_t i = 0; i < names.size(); ++i) {
    for (int k = 0; k < leaves[i]; ++k) {
      result.push_back(leaves[i] == 1 ? names[i] : fmt::format("{}_{}", names[i], k));
    }
  }
  return result;
}

}  // namespace

void name_parameters(codegen::Graph& graph, std::string_view names, const std::vector<int>& leaves) {
  const std::size_t arrow = names.find("->");
  std::set<std::string> seen;
  const auto apply = [&](std::vector<codegen::Parameter>& parameters, std::string_view list,
                         const std::vector<int>& groups, const char* kind) {
    const std::vector<std::string> given = spread(split_names(list), groups, parameters.size());
    if (given.size() != parameters.size()) {
      throw Error(fmt::format("{}: \"{}\" names {} {}, but the function has {}", graph.name, names,
                              given.size(), kind, parameters.size()));
    }
    for (std::size_t i = 0; i < given.size(); ++i) {
      if (!seen.insert(given[i]).second) {
        throw Error(fmt::format("{}: \"{}\" names {} twice", graph.name, names, given[i]));
      }
      parameters[i].name = given[i];
      if (parameters[i].symbol) graph.symbols[*parameters[i].symbol] = given[i];
    }
  };
  apply(graph.inputs, names.substr(0, arrow), leaves, "arguments");
  apply(graph.outputs, arrow == std::string_view::npos ? "" : names.substr(arrow + 2),
        {static_cast<int>(graph.outputs.size())}, "results");
}

}  // namespace detail
}  // namespace sinter
