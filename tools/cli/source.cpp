#include "sinter/tools/cli/source.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <random>

#include "sinter/codegen/graph/element.h"
#include "sinter/codegen/graph/simplify.h"
#include "sinter/codegen/text/text.h"
#include "sinter/dsl/io/npy.h"
#include "sinter/runtime/registry.h"
#ifdef SINTER_HAS_ONNX
#include "sinter/tools/onnx/model.h"
#endif

namespace sinter::cli {
namespace {

using codegen::Graph;
using Dims = std::map<std::string, std::int64_t>;

/// Splits each NAME=VALUE at its first `=`, and converts the value.
template <class Convert>
auto parse_pairs(std::string_view option, const std::vector<std::string>& pairs, const Convert& convert) {
  std::map<std::string, decltype(convert(""))> values;
  for (const std::string& pair : pairs) {
    const std::size_t equals = pair.find('=');
    if (equals == std::string::npos) throw Error(fmt::format("{} takes NAME=VALUE, not '{}'", option, pair));
    const std::string name = pair.substr(0, equals);
    if (values.contains(name)) throw Error(fmt::format("{} gives '{}' twice", option, name));
    values.emplace(name, convert(pair.substr(equals + 1)));
  }
  return values;
}

std::int64_t parse_extent(const std::string& text) {
  std::int64_t extent = -1;
  const char* const end = text.data() + text.size();
  if (std::from_chars(text.data(), end, extent).ptr != end || extent < 0) {
    throw Error(fmt::format("--dim takes a whole number that is not negative, not '{}'", text));
  }
  return extent;
}

Graph import_onnx(const SourceOptions& options, [[maybe_unused]] Dims& dims,
                  [[maybe_unused]] Source& source) {
#ifdef SINTER_HAS_ONNX
  onnx::Imported imported = onnx::import_model(
      options.file, {.dims = dims, .samples = source.inputs, .dynamic = options.dynamic, .map = options.map, .seed = options.seed});
  for (const std::string& name : imported.folded_inputs) source.inputs.erase(name);
  if (!options.dynamic) dims.clear();
  return std::move(imported.graph);
#else
  throw Error(options.file + ": this sinter was built without ONNX, which needs libonnx-dev");
#endif
}

/// What the inputs and `--dim` say of the symbols. A run finds any contradiction, and names it.
std::map<int, std::int64_t> find_symbols(const Graph& graph, const Dims& dims,
                                         const std::map<std::string, io::Array>& inputs) {
  std::map<int, std::int64_t> values;
  for (const auto& [name, value] : dims) {
    const std::size_t before = values.size();
    for (int id = 0; id < std::ssize(graph.symbols); ++id) {
      if (graph.symbols[id] == name) values[id] = value;
    }
    if (values.size() == before) {
      throw Error(fmt::format("there is no dimension '{}'; the graph has [{}]", name,
                              fmt::join(graph.symbols, ", ")));
    }
  }
  for (const codegen::Parameter& input : graph.inputs) {
    const auto given = inputs.find(input.name);
    const codegen::Node& node = graph.nodes[input.node];
    if (given == inputs.end() || given->second.shape.size() != node.shape.size()) continue;
    const io::Array& array = given->second;
    if (input.symbol && array.type == node.type) {
      const codegen::Bits bits = codegen::load_element(array.type, array.data->bytes.get());
      values.emplace(*input.symbol, static_cast<std::int64_t>(codegen::to_integer(array.type, bits)));
    }
    for (std::size_t axis = 0; axis < node.shape.size(); ++axis) {
      if (const codegen::Atom* atom = node.shape[axis].atom(); atom != nullptr && atom->is_symbol()) {
        values.emplace(atom->id, array.shape[axis]);
      }
    }
  }
  return values;
}

/// Floats are in [-1, 1), and bools and bytes take any value. Wider integers may be indices or divisors, so
/// they are 1.
codegen::Bits make_up_element(Type type, std::mt19937& random) {
  if (is_float(type)) return codegen::from_real(type, std::uniform_real_distribution(-1.0, 1.0)(random));
  if (type == Type::boolean) return random() % 2;
  return size_of(type) == 1 ? random() % 256 : 1;
}

}  // namespace

Source load_source(const SourceOptions& options) {
  Source source;
  Dims dims = parse_pairs("--dim", options.dims, parse_extent);
  source.inputs = parse_pairs("--input", options.inputs, [&](const std::string& file) {
    source.input_files.push_back(file);
    return io::load_npy(file, {.map = options.map});
  });

  const std::filesystem::path path = options.file;
  if (path.extension() == ".so") {
    if (!dims.empty()) throw Error("--dim does not apply to a library, which is compiled already");
    source.functions = registry::load_library(std::filesystem::absolute(path));
    return source;
  }
  if (!options.function.empty()) throw Error("--function applies only to a library (.so)");

  source.graph = path.extension() == ".onnx" ? import_onnx(options, dims, source)
                                             : codegen::parse_graph(io::FileBytes(path).text(), options.file);
  source.symbols = find_symbols(*source.graph, dims, source.inputs);
  if (!options.dynamic && !source.symbols.empty()) source.graph = specialise(*source.graph, source.symbols);
  return source;
}

void make_up_inputs(Source& source) {
  const Graph& graph = *source.graph;
  const auto value_of = [&](const codegen::Atom& symbol) -> std::optional<codegen::IndexExpr> {
    if (source.symbols.contains(symbol.id)) return source.symbols.at(symbol.id);
    throw Error(fmt::format("'{0}' has no value; give --dim {0}=N or the inputs", graph.symbols[symbol.id]));
  };
  std::mt19937 random(1);
  for (const codegen::Parameter& input : graph.inputs) {
    if (source.inputs.contains(input.name)) continue;
    const Type type = graph.nodes[input.node].type;
    std::vector<std::int64_t> shape;
    for (const codegen::IndexExpr& extent : graph.nodes[input.node].shape) {
      shape.push_back(substitute(extent, value_of).offset());
    }
    source.inputs[input.name] = io::make_array(type, shape, [&](std::span<std::byte> bytes) {
      for (std::size_t at = 0; at < bytes.size(); at += size_of(type)) {
        const codegen::Bits bits =
            input.symbol ? codegen::from_integer(
                               type, substitute(codegen::IndexExpr::symbol(*input.symbol), value_of).offset())
                         : make_up_element(type, random);
        codegen::store_element(type, &bytes[at], bits);
      }
    });
  }
}

}  // namespace sinter::cli
