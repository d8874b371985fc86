#pragma once

#include <onnx/onnx_pb.h>

#include <map>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "sinter/tools/onnx/call.h"
#include "sinter/tools/onnx/problems.h"
#include "sinter/tools/onnx/tensors.h"

namespace sinter::onnx {

/// What a graph, a subgraph or one call of a model-local function can refer to.
struct Scope {
  int opset = 0;
  /// A name with no value comes from a refused node, whose users are checked only as far as they can be.
  std::map<std::string, Value> values;
  std::map<std::string, ::onnx::TensorProto*> initialisers;  ///< Each is read at its first use.
  std::map<std::string, ::onnx::AttributeProto*> attributes;
  std::set<std::string> left_out;  ///< The function's inputs that its caller did not give.
  int depth = 0;
  Scope* outer = nullptr;  ///< A subgraph sees the names around it too.

  void add_initialisers(::onnx::GraphProto& graph);
};

/// The version of ONNX's own operators among `imports`, or `fallback`. Throws for one that is too new.
int standard_opset(const google::protobuf::RepeatedPtrField<::onnx::OperatorSetIdProto>& imports,
                   int fallback);

/// The functions of a model, with the fields that are newer than the installed classes.
class Functions {
 public:
  struct Function {
    ::onnx::FunctionProto* body;
    std::vector<::onnx::AttributeProto> defaults;
  };

  explicit Functions(::onnx::ModelProto& model);
  /// Null unless the node calls one.
  Function* find(const ::onnx::NodeProto& node);

 private:
  std::map<std::tuple<std::string, std::string, std::string>, Function> functions_;
};

/// Adds a model's nodes to a graph. It goes on after a node that it must refuse, so that it can list them
/// all.
class NodeImporter {
 public:
  NodeImporter(Workspace& workspace, TensorReader& tensors, Functions& functions)
      : workspace_(workspace), tensors_(tensors), functions_(functions) {}

  void add_nodes(google::protobuf::RepeatedPtrField<::onnx::NodeProto>& nodes, Scope& scope,
                 const std::string& where);
  Value value(const std::string& name, Scope& scope);

  Problems problems;
  /// How many conditions had been guessed when the first node was refused.
  std::optional<std::size_t> suspect_guesses;
  /// The graph's inputs whose values some node needed.
  std::set<std::string> needed_inputs;

 private:
  Values convert(::onnx::NodeProto& node, Scope& scope, const std::string& where);
  Values inline_function(Functions::Function& function, ::onnx::NodeProto& node, Scope& caller);
  Values inline_subgraph(::onnx::GraphProto& graph, const Values& inputs, Scope& outer,
                         const std::string& where);
  Attribute read_attribute(::onnx::AttributeProto& attribute, Scope& scope, const std::string& where);
  std::string note_needs(const NeedsInputs& needs);
  void count_visit();

  Workspace& workspace_;
  TensorReader& tensors_;
  Functions& functions_;
  int visited_ = 0;
  int next_review_ = 0;  ///< The size of the graph at which to reconsider what stretches.
};

}  // namespace sinter::onnx
