#include "sinter/tools/onnx/model.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <google/protobuf/io/zero_copy_stream_impl.h>

#include <algorithm>
#include <system_error>

#include "sinter/codegen/graph/simplify.h"
#include "sinter/runtime/float_mode.h"
#include "sinter/tools/onnx/halves.h"
#include "sinter/tools/onnx/layout.h"
#include "sinter/tools/onnx/nodes.h"

namespace sinter::onnx {
namespace {

using codegen::IndexExpr;

constexpr int kNewestFormat = 13;
constexpr int kReadBytes = 1 << 18;
constexpr int kMostGuessesRevised = 32;

::onnx::ModelProto parse_model(const std::string& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) throw Error(std::generic_category().message(errno));
  // Parsing copies the weights, so a mapped file would be in memory twice.
  google::protobuf::io::FileInputStream stream(descriptor, kReadBytes);
  stream.SetCloseOnDelete(true);
  ::onnx::ModelProto model;
  const bool parsed = model.ParseFromZeroCopyStream(&stream);
  if (stream.GetErrno() != 0) throw Error(std::generic_category().message(stream.GetErrno()));
  check(parsed && model.has_graph() && model.has_ir_version(), "not an ONNX model, or a truncated one");
  if (model.ir_version() > kNewestFormat) {
    throw Error(fmt::format("IR version {} is unknown; the newest is {}", model.ir_version(), kNewestFormat));
  }
  check(model.ir_version() < 3 || model.opset_import_size() > 0, "the model names no opset");
  check(model.graph().output_size() > 0, "the model has no outputs");
  return model;
}

Type declared_type(const ::onnx::ValueInfoProto& info) {
  check(info.type().has_tensor_type(), "only tensors are supported, not sequences, maps or optionals");
  return element_type(info.type().tensor_type().elem_type());
}

/// Gives the dimensions of the inputs their extents.
class Dimensions {
 public:
  Dimensions(Workspace& workspace, const ImportOptions& options)
      : workspace_(workspace), dynamic_(options.dynamic), values_(options.dims) {}

  /// Checks a sample against what the model declares, and notes the values of its named dimensions.
  io::Array learn(const ::onnx::ValueInfoProto& input, const io::Array& sample) {
    const auto& tensor = input.type().tensor_type();
    if (!tensor.has_shape()) return io::expect(sample, declared_type(input), sample.shape, "its value");
    Integers expected;
    for (const auto& dim : tensor.shape().dim()) {
      const std::string name = name_of(input, static_cast<int>(expected.size()));
      if (!name.empty() && expected.size() < sample.shape.size()) {
        values_.emplace(name, sample.shape[expected.size()]);
      }
      expected.push_back(name.empty() ? dim.dim_value() : values_.contains(name) ? values_.at(name) : -1);
    }
    return io::expect(sample, declared_type(input), expected, "its value");
  }

  codegen::Shape shape_of(const ::onnx::ValueInfoProto& input, const io::Array* sample) {
    if (!input.type().tensor_type().has_shape()) {
      check(sample != nullptr, "its rank is unknown, so it must be given with --input");
      return {sample->shape.begin(), sample->shape.end()};
    }
    codegen::Shape shape;
    for (const auto& dim : input.type().tensor_type().shape().dim()) {
      const std::string name = name_of(input, static_cast<int>(shape.size()));
      if (!name.empty() && !extents_.contains(name)) extents_[name] = new_extent(name);
      shape.push_back(name.empty() ? dim.dim_value() : extents_.at(name));
    }
    return shape;
  }

  /// Empty for a fixed dimension. One with neither a value nor a name gets a name such as `x.0`.
  static std::string name_of(const ::onnx::ValueInfoProto& input, int axis) {
    const auto& dim = input.type().tensor_type().shape().dim(axis);
    if (dim.has_dim_value() && dim.dim_value() >= 0) return "";
    const bool is_named = !dim.dim_param().empty() && dim.dim_param() != "?";
    return is_named ? dim.dim_param() : fmt::format("{}.{}", input.name(), axis);
  }

 private:
  IndexExpr new_extent(const std::string& name) {
    if (values_.contains(name) && !dynamic_) return values_.at(name);
    IndexExpr symbol = workspace_.builder.symbol(name);
    if (values_.contains(name)) workspace_.conditions.set_example(symbol.atom()->id, values_.at(name));
    return symbol;
  }

  Workspace& workspace_;
  bool dynamic_;
  std::map<std::string, std::int64_t> values_;
  std::map<std::string, IndexExpr> extents_;
};

void check_option_names(const ::onnx::GraphProto& graph, const ImportOptions& options) {
  std::set<std::string> inputs;
  std::set<std::string> dimensions;
  for (const auto& input : graph.input()) {
    if (!inputs.insert(input.name()).second) {
      throw Error(fmt::format("input {:?} is defined twice", input.name()));
    }
    for (int axis = 0; axis < input.type().tensor_type().shape().dim_size(); ++axis) {
      dimensions.insert(Dimensions::name_of(input, axis));
    }
  }
  dimensions.erase("");
  for (const auto& [name, value] : options.dims) {
    if (!dimensions.contains(name)) {
      throw Error(fmt::format("there is no dimension {:?}, only {}", name, dimensions));
    }
  }
  for (const auto& [name, sample] : options.samples) {
    if (!inputs.contains(name)) throw Error(fmt::format("there is no input {:?}, only {}", name, inputs));
  }
}

/// One pass over a model. Constructing it may throw `Restart`.
class Attempt {
 public:
  Attempt(::onnx::ModelProto& model, TensorReader& tensors, Functions& functions,
          const ImportOptions& options, Decisions& decisions)
      : workspace_(model.graph().name().empty() ? "main" : model.graph().name(), decisions),
        nodes_(workspace_, tensors, functions) {
    workspace_.seed = options.seed;
    workspace_.is_from_pytorch = model.producer_name() == "pytorch";
    ::onnx::GraphProto& graph = *model.mutable_graph();
    scope_.opset = standard_opset(model.opset_import(), model.ir_version() < 3 ? 1 : 0);
    scope_.add_initialisers(graph);
    add_inputs(graph, options, decisions.folded_inputs);
    nodes_.add_nodes(*graph.mutable_node(), scope_, "");
    workspace_.broadcaster.reconsider();
    for (const auto& output : graph.output()) note_problem("output", output, [&] { add_output(output); });
  }

  [[nodiscard]] const NodeImporter& nodes() const { return nodes_; }
  [[nodiscard]] bool has_stretched() const { return workspace_.broadcaster.has_stretched(); }
  /// How many of the guessed conditions may be to blame for the problems.
  [[nodiscard]] std::size_t suspect_guesses() const {
    return nodes_.suspect_guesses.value_or(workspace_.conditions.guesses());
  }
  codegen::Graph finish() && {
    return keep_channels_last(
        simplify(widen_halves(std::move(workspace_.builder).finish(), workspace_.roundings)));
  }

 private:
  void note_problem(std::string_view role, const ::onnx::ValueInfoProto& info,
                    const std::function<void()>& step) {
    try {
      step();
    } catch (const Error& error) {
      nodes_.problems.add(fmt::format("{} {:?}", role, info.name()), "", error.what());
    }
  }

  void add_output(const ::onnx::ValueInfoProto& output) {
    const Type type = declared_type(output);
    const Value value = nodes_.value(output.name(), scope_);
    if (!value) return;
    const codegen::Array result = value.array();
    if (result.type() != type) {
      throw Error(fmt::format("it is declared {}, but is {}", name_of(type), name_of(result.type())));
    }
    // Declared shapes are often stale, so they only judge guesses.
    const auto& tensor = output.type().tensor_type();
    if (workspace_.conditions.guesses() > 0 && tensor.has_shape() &&
        tensor.shape().dim_size() != result.rank()) {
      throw Error(fmt::format("it is declared with rank {}, but has rank {}; choose the branches with --dim",
                              tensor.shape().dim_size(), result.rank()));
    }
    workspace_.builder.output(output.name(), result);
  }

  void add_inputs(const ::onnx::GraphProto& graph, const ImportOptions& options,
                  const std::set<std::string>& folded) {
    Dimensions dimensions(workspace_, options);
    std::map<std::string, io::Array> samples;
    for (const auto& input : graph.input()) {
      if (!options.samples.contains(input.name())) continue;
      scope_.values[input.name()] = {};
      note_problem("input", input, [&] {
        samples[input.name()] = dimensions.learn(input, options.samples.at(input.name()));
      });
    }
    for (const auto& input : graph.input()) {
      const std::string& name = input.name();
      const io::Array* const sample = samples.contains(name) ? &samples.at(name) : nullptr;
      if (sample == nullptr && (scope_.initialisers.contains(name) || options.samples.contains(name))) {
        continue;
      }
      Value& value = scope_.values[name];
      note_problem("input", input, [&] {
        const Type type = declared_type(input);
        value = folded.contains(name)
                    ? workspace_.known.embed(*sample)
                    : workspace_.builder.input(name, type, dimensions.shape_of(input, sample));
      });
    }
  }

  Workspace workspace_;
  Scope scope_;
  NodeImporter nodes_;
};

/// Overrules the latest of the first `suspects` guesses that still stands, and forgets those after it.
bool revise_guesses(std::vector<bool>& overruled, std::size_t suspects) {
  overruled.resize(suspects);
  while (!overruled.empty() && overruled.back()) overruled.pop_back();
  if (overruled.empty()) return false;
  overruled.back() = true;
  return true;
}

/// Much shows only as the nodes are added, so this starts again until a pass has nothing more to learn.
Imported import_parsed(::onnx::ModelProto model, const std::string& path, const ImportOptions& options) {
  check_option_names(model.graph(), options);
  TensorReader tensors(path, {.map = options.map});
  Functions functions(model);
  Decisions decisions;
  std::set<std::string>& folded = decisions.folded_inputs;
  std::optional<Problems> fewest;
  for (int revisions = 0;;) {
    std::optional<Attempt> attempt;
    try {
      attempt.emplace(model, tensors, functions, options, decisions);
    } catch (const Restart&) {
      continue;
    }
    const NodeImporter& nodes = attempt->nodes();
    if (nodes.problems.size() == 0) return {std::move(*attempt).finish(), {folded.begin(), folded.end()}};

    const std::size_t before = folded.size();
    for (const std::string& name : nodes.needed_inputs) {
      if (options.samples.contains(name)) folded.insert(name);
    }
    if (folded.size() > before) {
      // The other decisions are in terms of symbols, which now have other numbers.
      decisions = {.folded_inputs = std::set(folded)};
      fewest.reset();
      continue;
    }
    if (!fewest || nodes.problems.size() < fewest->size()) fewest = nodes.problems;
    if (++revisions <= kMostGuessesRevised &&
        revise_guesses(decisions.overruled, attempt->suspect_guesses())) {
      continue;
    }
    if (!attempt->has_stretched()) throw Error("cannot import the model:" + fewest->to_string());
    decisions.all_rigid = true;
  }
}

}  // namespace

Imported import_model(const std::string& path, const ImportOptions& options) {
  const FloatMode mode(/*flush_subnormals=*/false);
  try {
    return import_parsed(parse_model(path), path, options);
  } catch (const Error& error) {
    throw Error(fmt::format("{}: {}", path, error.what()));
  }
}

}  // namespace sinter::onnx
