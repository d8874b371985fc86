#include "sinter/codegen/aot/header.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "sinter/codegen/aot/names.h"
#include "sinter/runtime/abi.h"

namespace sinter::codegen {
namespace {

/// The text of runtime/abi.h.
constexpr std::string_view kAbi =
#include "abi_text.inc"
    ;

constexpr std::string_view kHeader = R"({mark} Variants: {targets}.
 *
 * NAME runs a function. NAME_plan fills in the type, shape and strides of each result, and call->scratch_bytes.
 * Both return a sinter_status, with its message in call->error. `call` may be null. */
#ifndef SINTER_KERNELS_{guard}
#define SINTER_KERNELS_{guard}

{abi}
typedef char sinter_abi_matches_{guard}[SINTER_ABI_VERSION == {version} ? 1 : -1];

#ifdef __cplusplus
extern "C" {{
#endif
{declarations}
#ifdef __cplusplus
}}
#if __cplusplus >= 202002L
#if __has_include(<sinter/dsl/typed/view.h>)
#include <sinter/dsl/typed/view.h>
#include <sinter/runtime/status.h>
{wrappers}#endif
#endif
#endif

#endif
)";

constexpr std::string_view kDeclaration = R"(
/* {name}
{rows} */
#if defined({name}) || defined({name}_plan)
#error "a macro has the name of the function {name}; export it under another"
#endif
int32_t {name}(sinter_call* call{run});
int32_t {name}_plan(sinter_call* call{plan});
)";

constexpr std::string_view kWrapper = R"(
[[nodiscard]] inline sinter::Status {name}({parameters}sinter_call* call = nullptr) {{
  sinter_call sinter_default = {{}};
  sinter_default.size = sizeof sinter_default;
  if (call == nullptr) call = &sinter_default;
  const sinter_tensor sinter_all[] = {{{descriptors}}};
  const int32_t sinter_code = ::{name}(call{arguments});
  return {{static_cast<sinter::Status::Code>(sinter_code), call->error}};
}}
)";

/// Its name appears only in comments, where no macro or keyword can meet it.
struct CParameter {
  enum class Role : std::uint8_t { input, inout, result };

  std::string name;
  Role role;
  const Node* node;
};
using Role = CParameter::Role;

std::vector<CParameter> c_parameters_of(const Graph& graph) {
  std::vector<CParameter> arguments;
  std::vector<std::string> names;
  const auto add = [&](const Parameter& parameter, Role role, const std::string& fallback) {
    names.push_back(parameter.name.empty() ? fallback : parameter.name);
    arguments.push_back({{}, role, &graph.nodes[parameter.node]});
  };
  for (const Parameter& input : graph.inputs) add(input, input.updated ? Role::inout : Role::input, "in");
  for (const Parameter& output : graph.outputs) add(output, Role::result, "out");
  names = to_identifiers(names);
  for (std::size_t i = 0; i < names.size(); ++i) arguments[i].name = names[i];
  return arguments;
}

std::string declare(const Graph& graph) {
  const std::vector<CParameter> arguments = c_parameters_of(graph);
  const std::vector<std::string> symbols = to_identifiers(graph.symbols);
  std::size_t width = 0;
  for (const CParameter& argument : arguments) width = std::max(width, argument.name.size());
  std::string rows;
  std::string run;
  std::string plan;
  for (const auto& [name, role, node] : arguments) {
    const char* word = role == Role::input ? "input" : role == Role::inout ? "inout" : "result";
    rows += fmt::format(" *   {:<6}  {:<{}}  {}{}\n", word, name, width, name_of(node->type),
                        to_string(node->shape, symbols));
    run += fmt::format(", const sinter_tensor* /* {} */", name);
    plan += fmt::format(", {}sinter_tensor* /* {} */", role == Role::result ? "" : "const ", name);
  }
  return fmt::format(kDeclaration, fmt::arg("name", graph.name), fmt::arg("rows", rows), fmt::arg("run", run),
                     fmt::arg("plan", plan));
}

std::string wrap(const Graph& graph) {
  std::string parameters;
  std::vector<std::string> descriptors;
  std::string pointers;
  for (const auto& [name, role, node] : c_parameters_of(graph)) {
    const std::string element =
        fmt::format("{}{}", node->type == Type::boolean ? "" : "sinter::", name_of(node->type));
    const std::string variable = fmt::format("sinter_{}", descriptors.size());
    pointers += fmt::format(", sinter_all + {}", descriptors.size());
    if (role == Role::input && node->shape.empty()) {
      parameters += fmt::format("{} {} /* {} */, ", element, variable, name);
      descriptors.push_back(
          fmt::format("{{&{}, {}, 0, {{}}, {{}}}}", variable, static_cast<int>(node->type)));
      continue;
    }
    parameters += fmt::format("const sinter::View<{}{}", role == Role::input ? "const " : "", element);
    for (const IndexExpr& extent : node->shape) {
      parameters += ", " + (extent.constant() ? to_string(extent) : "sinter::dyn");
    }
    parameters += fmt::format(">& {} /* {} */, ", variable, name);
    descriptors.push_back(variable + ".descriptor()");
  }
  if (descriptors.empty()) return {};
  return fmt::format(kWrapper, fmt::arg("name", graph.name), fmt::arg("parameters", parameters),
                     fmt::arg("descriptors", fmt::join(descriptors, ", ")), fmt::arg("arguments", pointers));
}

}  // namespace

std::string write_header(std::span<const Graph> graphs, std::span<const Target> targets) {
  std::string declarations;
  std::string wrappers;
  for (const Graph& graph : graphs) {
    declarations += declare(graph);
    wrappers += wrap(graph);
  }
  std::vector<std::string> variants;
  for (const Target& target : targets) variants.push_back(target.name == "host" ? target.cpu : target.name);
  // No two libraries of a program share a function.
  const std::string guard = graphs.empty() ? "none" : graphs[0].name;
  return fmt::format(kHeader, fmt::arg("mark", kHeaderMark), fmt::arg("targets", fmt::join(variants, ", ")),
                     fmt::arg("guard", guard), fmt::arg("abi", kAbi),
                     fmt::arg("version", int{SINTER_ABI_VERSION}), fmt::arg("declarations", declarations),
                     fmt::arg("wrappers", wrappers));
}

}  // namespace sinter::codegen
