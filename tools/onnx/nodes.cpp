#include "sinter/tools/onnx/nodes.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "sinter/tools/onnx/operators/table.h"

namespace sinter::onnx {
namespace {

using ::onnx::AttributeProto;
using ::onnx::NodeProto;

constexpr int kNewestOpset = 26;
constexpr int kDeepestCall = 64;
constexpr std::int64_t kFoldedElements = 64;  // Shapes and scalars. Weights are for the compiler to pack.

// The numbers of fields that came with versions 9 and 10 of the format.
constexpr int kNodeOverload = 8;
constexpr int kFunctionDefaults = 11;
constexpr int kFunctionOverload = 13;

/// Ends the import at once, where an `Error` only refuses one node.
struct OverLimit : Error {
  using Error::Error;
};

Strings newer_fields(const google::protobuf::UnknownFieldSet& fields, int number) {
  Strings values;
  for (int i = 0; i < fields.field_count(); ++i) {
    const google::protobuf::UnknownField& field = fields.field(i);
    if (field.number() == number && field.type() == field.TYPE_LENGTH_DELIMITED) {
      values.push_back(field.length_delimited());
    }
  }
  return values;
}

std::string newer_string(const google::protobuf::UnknownFieldSet& fields, int number) {
  const Strings values = newer_fields(fields, number);
  return values.empty() ? "" : values.back();
}

bool is_standard(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

const Operator& find_operator(const NodeProto& node, int opset) {
  using Table = std::map<std::string_view, Operator>;
  const auto table_of = [](std::initializer_list<Operators (*)()> families) {
    Table operators;
    for (const auto family : families) {
      for (const Operator& entry : family()) operators.emplace(entry.name, entry);
    }
    return operators;
  };
  static const Table standard = table_of(
      {elementwise_operators, shape_operators, indexing_operators, reduction_operators, layer_operators,
       attention_operators, window_operators, sampling_operators, quantisation_operators, recurrent_operators,
       control_operators, sequence_operators, random_operators, signal_operators});
  static const Table microsoft =
      table_of({fused_operators, fused_attention_operators, fused_quantised_operators});
  if (!is_standard(node.domain()) && node.domain() != "com.microsoft") {
    throw Error(fmt::format("the domain {:?} is not supported", node.domain()));
  }
  const Table& table = is_standard(node.domain()) ? standard : microsoft;
  const auto found = table.find(node.op_type());
  if (found == table.end()) throw Error("the operator is not supported");
  if (opset < found->second.since) {
    throw Error(
        fmt::format("the operator is supported from opset {} on, not in {}", found->second.since, opset));
  }
  return found->second;
}

/// As in `Relu` or `com.microsoft.Gelu`, with control characters escaped.
std::string operator_name(const NodeProto& node) {
  const std::string quoted =
      fmt::format("{:?}", is_standard(node.domain()) ? node.op_type() : node.domain() + "." + node.op_type());
  return quoted.substr(1, quoted.size() - 2);
}

/// A node's attributes, with those that refer to its function's replaced by the caller's.
std::map<std::string, AttributeProto*> attributes_of(NodeProto& node, const Scope& scope) {
  std::map<std::string, AttributeProto*> attributes;
  for (AttributeProto& attribute : *node.mutable_attribute()) {
    if (attributes.contains(attribute.name())) {
      throw Error(fmt::format("attribute {:?} is repeated", attribute.name()));
    }
    if (attribute.ref_attr_name().empty()) {
      attributes[attribute.name()] = &attribute;
    } else if (scope.attributes.contains(attribute.ref_attr_name())) {
      attributes[attribute.name()] = scope.attributes.at(attribute.ref_attr_name());
    } else {
      check(scope.depth > 0, "an attribute refers to a function's, outside any function");
    }
  }
  return attributes;
}

bool is_given(const std::string& name, const Scope& scope) {
  return !name.empty() && !scope.left_out.contains(name);
}

}  // namespace

int standard_opset(const google::protobuf::RepeatedPtrField<::onnx::OperatorSetIdProto>& imports,
                   int fallback) {
  for (const auto& entry : imports) {
    if (!is_standard(entry.domain())) continue;
    if (entry.version() < 1 || entry.version() > kNewestOpset) {
      throw Error(fmt::format("opset {} is unknown; the newest is {}", entry.version(), kNewestOpset));
    }
    return static_cast<int>(entry.version());
  }
  return fallback;
}

void Scope::add_initialisers(::onnx::GraphProto& graph) {
  check(graph.sparse_initializer_size() == 0, "sparse initialisers are not supported");
  for (::onnx::TensorProto& tensor : *graph.mutable_initializer()) {
    if (!initialisers.emplace(tensor.name(), &tensor).second) {
      throw Error(fmt::format("initialiser {:?} is defined twice", tensor.name()));
    }
  }
}

Functions::Functions(::onnx::ModelProto& model) {
  for (::onnx::FunctionProto& body : *model.mutable_functions()) {
    Function function = {&body};
    for (const std::string& bytes : newer_fields(body.unknown_fields(), kFunctionDefaults)) {
      check(function.defaults.emplace_back().ParseFromString(bytes),
            "a function's default attribute is malformed");
    }
    const std::tuple key(body.domain(), body.name(), newer_string(body.unknown_fields(), kFunctionOverload));
    if (!functions_.emplace(key, std::move(function)).second) {
      throw Error(fmt::format("function {:?} is defined twice", body.name()));
    }
  }
}

Functions::Function* Functions::find(const NodeProto& node) {
  const auto found =
      functions_.find({node.domain(), node.op_type(), newer_string(node.unknown_fields(), kNodeOverload)});
  return found == functions_.end() ? nullptr : &found->second;
}

void NodeImporter::count_visit() {
  const int size = workspace_.builder.size();
  if (++visited_ > codegen::kMaxNodes || size >= codegen::kMaxNodes) {
    throw OverLimit(fmt::format("the model is over the limit of {} nodes", codegen::kMaxNodes));
  }
  // Early, since needless stretches slow the import too, and ever more rarely, since it copies the graph.
  if (size >= next_review_) {
    next_review_ = size + size / 2;
    workspace_.broadcaster.reconsider();
  }
}

void NodeImporter::add_nodes(google::protobuf::RepeatedPtrField<NodeProto>& nodes, Scope& scope,
                             const std::string& where) {
  for (int position = 0; position < nodes.size(); ++position) {
    count_visit();
    NodeProto& node = nodes[position];
    const std::string place = fmt::format("{}node {}{}", where, position,
                                          node.name().empty() ? "" : fmt::format(" {:?}", node.name()));
    const auto refuse = [&](const std::string& reason) {
      if (!suspect_guesses) suspect_guesses = workspace_.conditions.guesses();
      problems.add(operator_name(node), place, reason);
    };
    Values results;
    try {
      Functions::Function* const function = functions_.find(node);
      results = function != nullptr ? inline_function(*function, node, scope) : convert(node, scope, place);
    } catch (const OverLimit&) {
      throw;
    } catch (const RefusedInside&) {
      results.clear();
    } catch (const NeedsInputs& needs) {
      refuse(note_needs(needs));
    } catch (const Error& error) {
      refuse(error.what());
    }
    results.resize(node.output_size());
    for (int output = 0; output < node.output_size(); ++output) {
      const std::string& name = node.output(output);
      if (!name.empty() &&
          (scope.initialisers.contains(name) || !scope.values.emplace(name, results[output]).second)) {
        refuse(fmt::format("{:?} is defined twice", name));
      }
    }
  }
}

Value NodeImporter::value(const std::string& name, Scope& scope) {
  if (const auto found = scope.values.find(name); found != scope.values.end()) return found->second;
  const auto initialiser = scope.initialisers.find(name);
  if (initialiser == scope.initialisers.end()) {
    if (scope.outer != nullptr) return value(name, *scope.outer);
    throw Error(fmt::format("{:?} is not defined before its use", name));
  }
  Value result = workspace_.known.embed(tensors_.read(*initialiser->second));
  result.is_nibbles = nibble_type(initialiser->second->data_type()).has_value();
  return scope.values[name] = result;
}

Values NodeImporter::convert(NodeProto& node, Scope& scope, const std::string& where) {
  // The operators of other domains have one meaning, which is that of their newest standard kin.
  Call::Parts parts = {.opset = is_standard(node.domain()) ? scope.opset : kNewestOpset};
  const Operator& entry = find_operator(node, parts.opset);
  for (const auto& [name, attribute] : attributes_of(node, scope)) {
    parts.attributes[name] = read_attribute(*attribute, scope, where);
  }
  for (const std::string& name : node.output()) parts.wanted_outputs.push_back(!name.empty());
  for (const std::string& name : node.input()) {
    parts.inputs.push_back(is_given(name, scope) ? value(name, scope) : Value());
    if (is_given(name, scope) && !parts.inputs.back()) return {};
  }

  Call call(workspace_, std::move(parts));
  Values results = entry.convert(call);
  call.check_all_read();
  results.resize(node.output_size());
  for (int output = 0; output < node.output_size(); ++output) {
    if (!call.wants(output)) continue;
    if (!results[output]) throw Error(fmt::format("output {} is not supported", output));
    if (Array& tensor = results[output].tensor) tensor = workspace_.known.fold(tensor, kFoldedElements);
  }
  return results;
}

Values NodeImporter::inline_subgraph(::onnx::GraphProto& graph, const Values& inputs, Scope& outer,
                                     const std::string& where) {
  count_visit();
  if (std::ssize(inputs) != graph.input_size()) {
    throw Error(fmt::format("a subgraph has {} inputs, and needs {}", graph.input_size(), inputs.size()));
  }
  Scope scope = {.opset = outer.opset,
                 .attributes = outer.attributes,
                 .left_out = outer.left_out,
                 .depth = outer.depth,
                 .outer = &outer};
  scope.add_initialisers(graph);
  for (int k = 0; k < graph.input_size(); ++k) scope.values[graph.input(k).name()] = inputs[k];
  const std::size_t refused = problems.size();
  add_nodes(*graph.mutable_node(), scope, where);
  Values results;
  for (const auto& output : graph.output()) results.push_back(value(output.name(), scope));
  if (problems.size() > refused || std::ranges::any_of(results, std::logical_not())) throw RefusedInside();
  return results;
}

Values NodeImporter::inline_function(Functions::Function& function, NodeProto& node, Scope& caller) {
  ::onnx::FunctionProto& body = *function.body;
  if (caller.depth == kDeepestCall) {
    throw OverLimit(
        fmt::format("function {:?} calls itself, or calls nest over {} deep", body.name(), kDeepestCall));
  }
  check(node.input_size() <= body.input_size() && node.output_size() <= body.output_size(),
        "it has more inputs or outputs than its function");

  Scope scope = {.opset = standard_opset(body.opset_import(), caller.opset), .depth = caller.depth + 1};
  for (AttributeProto& fallback : function.defaults) scope.attributes[fallback.name()] = &fallback;
  for (const auto& [name, attribute] : attributes_of(node, caller)) {
    if (!scope.attributes.contains(name) && std::ranges::count(body.attribute(), name) == 0) {
      throw Error(fmt::format("attribute {:?} is unknown", name));
    }
    scope.attributes[name] = attribute;
  }
  for (int input = 0; input < body.input_size(); ++input) {
    if (input < node.input_size() && is_given(node.input(input), caller)) {
      scope.values[body.input(input)] = value(node.input(input), caller);
    } else {
      scope.left_out.insert(body.input(input));
    }
  }
  add_nodes(*body.mutable_node(), scope, fmt::format("function {:?}, ", body.name()));
  Values results;
  for (int output = 0; output < node.output_size(); ++output) {
    results.push_back(node.output(output).empty() ? Value() : value(body.output(output), scope));
  }
  return results;
}

Attribute NodeImporter::read_attribute(AttributeProto& attribute, Scope& scope, const std::string& where) {
  switch (attribute.type()) {
    case AttributeProto::INT:
      return attribute.i();
    case AttributeProto::FLOAT:
      return double{attribute.f()};
    case AttributeProto::STRING:
      return attribute.s();
    case AttributeProto::INTS:
      return Integers(attribute.ints().begin(), attribute.ints().end());
    case AttributeProto::FLOATS:
      return Reals(attribute.floats().begin(), attribute.floats().end());
    case AttributeProto::STRINGS:
      return Strings(attribute.strings().begin(), attribute.strings().end());
    case AttributeProto::TENSOR:
      check(!nibble_type(attribute.t().data_type()), "4-bit integers are supported only as initialisers");
      return tensors_.read(*attribute.mutable_t());
    case AttributeProto::GRAPH: {
      ::onnx::GraphProto& graph = *attribute.mutable_g();
      return Subgraph{&graph, graph.input_size(), graph.output_size(),
                      [this, &graph, &scope, inside = fmt::format("{}, {:?}, ", where, attribute.name())](
                          const Values& inputs) { return inline_subgraph(graph, inputs, scope, inside); }};
    }
    case AttributeProto::TYPE_PROTO:
      return attribute.tp().SerializeAsString();
    default:
      throw Error(fmt::format("attribute {:?} has the unsupported type {}", attribute.name(),
                              AttributeProto::AttributeType_Name(attribute.type())));
  }
}

std::string NodeImporter::note_needs(const NeedsInputs& needs) {
  Strings names;
  for (const codegen::Parameter& input : workspace_.builder.inputs()) {
    if (std::ranges::binary_search(needs.inputs, input.node)) names.push_back(input.name);
  }
  needed_inputs.insert(names.begin(), names.end());
  return fmt::format(
      "a shape, an axis or a branch depends on the values of {}, which must be given with --input", names);
}

}  // namespace sinter::onnx
