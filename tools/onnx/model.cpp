#include "sinter/tools/onnx/model.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <google/protobuf/io/zero_copy_stream_impl.h>

#include <algorithm>
#include <system_error>

#include "sinter/codegen/graph/simplify.h"
#include "sinter/runtime/float_mode.h"
#include "sinter/tools/onnx/layout.h"
#include "sinter/tools/onnx/nodes.h"

namespace sinter::onnx {
namespace {

using codegen::IndexExpr;

constexpr int kNewestFormat = 13;
constexpr int kReadBytes = 1 << 18;
constexpr std::size_t kMostProblems = 100;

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
  check(model.graph().sparse_initializer_size() == 0, "sparse initialisers are not supported");
  return model;
}

Type declared_type(const ::onnx::ValueInfoProto& info) {
  check(info.type().has_tensor_type(), "only tensors are supported, not sequences, maps or optionals");
  return element_type(info.type().tensor_type().elem_type());
}

/// Gives the dimensions of the inputs their extents.
class Dimensions {
 public:
  Dimensions(codegen::GraphBuilder& builder, const ImportOptions& options)
      : builder_(builder), dynamic_(options.dynamic), values_(options.dims) {}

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
      if (!name.empty() && !extents_.contains(name)) {
        extents_[name] = values_.contains(name) && !dynamic_ ? values_.at(name) : builder_.symbol(name);
      }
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
  codegen::GraphBuilder& builder_;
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

/// One pass over a model, in which the `folded` inputs are constants.
class Attempt {
 public:
  Attempt(::onnx::ModelProto& model, TensorReader& tensors, Functions& functions,
          const ImportOptions& options, const std::set<std::string>& folded)
      : builder_(model.graph().name().empty() ? "main" : model.graph().name()),
        folder_(builder_),
        nodes_(builder_, folder_, tensors, functions) {
    ::onnx::GraphProto& graph = *model.mutable_graph();
    scope_.opset = standard_opset(model.opset_import(), model.ir_version() < 3 ? 1 : 0);
    for (::onnx::TensorProto& tensor : *graph.mutable_initializer()) {
      if (!scope_.initialisers.emplace(tensor.name(), &tensor).second) {
        throw Error(fmt::format("initialiser {:?} is defined twice", tensor.name()));
      }
    }
    add_inputs(graph, options, folded);
    nodes_.add_nodes(*graph.mutable_node(), scope_, "");
    for (const auto& output : graph.output()) {
      note_problem("output", output, [&] {
        const Type type = declared_type(output);
        const codegen::Array value = nodes_.value(output.name(), scope_);
        if (!value) return;
        if (value.type() != type) {
          throw Error(fmt::format("it is declared {}, but is {}", name_of(type), name_of(value.type())));
        }
        builder_.output(output.name(), value);
      });
    }
  }

  [[nodiscard]] const NodeImporter& nodes() const { return nodes_; }
  codegen::Graph finish() && { return keep_channels_last(simplify(std::move(builder_).finish())); }

 private:
  void note_problem(std::string_view role, const ::onnx::ValueInfoProto& info,
                    const std::function<void()>& step) {
    try {
      step();
    } catch (const Error& error) {
      nodes_.problems.push_back(fmt::format("{} {:?}: {}", role, info.name(), error.what()));
    }
  }

  void add_inputs(const ::onnx::GraphProto& graph, const ImportOptions& options,
                  const std::set<std::string>& folded) {
    Dimensions dimensions(builder_, options);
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
      codegen::Array& value = scope_.values[name];
      note_problem("input", input, [&] {
        const Type type = declared_type(input);
        value = folded.contains(name) ? folder_.embed(*sample)
                                      : builder_.input(name, type, dimensions.shape_of(input, sample));
      });
    }
  }

  codegen::GraphBuilder builder_;
  Folder folder_;
  Scope scope_;
  NodeImporter nodes_;
};

[[noreturn]] void refuse(std::vector<std::string> problems) {
  if (problems.size() > kMostProblems) {
    const std::string rest = fmt::format("and {} more", problems.size() - kMostProblems);
    problems.resize(kMostProblems);
    problems.push_back(rest);
  }
  throw Error(fmt::format("cannot import the model:\n  {}", fmt::join(problems, "\n  ")));
}

Imported import_parsed(::onnx::ModelProto model, const std::string& path, const ImportOptions& options) {
  check_option_names(model.graph(), options);
  TensorReader tensors(path, {.map = options.map});
  Functions functions(model);
  // Which inputs decide shapes shows only as nodes ask for their values.
  std::set<std::string> folded;
  while (true) {
    Attempt attempt(model, tensors, functions, options, folded);
    if (attempt.nodes().problems.empty()) {
      return {std::move(attempt).finish(), {folded.begin(), folded.end()}};
    }
    const std::size_t before = folded.size();
    for (const std::string& name : attempt.nodes().needed_inputs) {
      if (options.samples.contains(name)) folded.insert(name);
    }
    if (folded.size() == before) refuse(attempt.nodes().problems);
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
