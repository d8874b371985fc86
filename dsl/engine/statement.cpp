#include "sinter/dsl/engine/statement.h"

#include <algorithm>

#include "sinter/codegen/graph/op_table.h"
#include "sinter/dsl/engine/run.h"
#include "sinter/dsl/ops/views.h"

namespace sinter::detail {
namespace {

/// Below this, copying the elements takes less time than finding them new memory.
constexpr i64 kLeastSwappedBytes = 16 << 10;
/// So many slices of expressions are a stencil's, whose bounds seldom move. As unknowns they would make its
/// extents slow to reason about, so the first trace takes them as literals.
constexpr int kManyBounds = 8;

/// Calls `use` with the arguments of a statement.
template <class Use>
auto with_arguments(const Statement& statement, Use use) {
  const Assignment& assignment = statement.assignment;
  const auto gather = [&](Arguments& arguments) {
    statement.start_gathering(arguments);
    if (!arguments.parts->overflowed()) assignment.gather(statement.expression, arguments);
    return !arguments.parts->overflowed();
  };
  constexpr Room kUsual = GatheredParts::kUsualRoom;
  {
    const sinter_tensor* tensors[kUsual.tensors];
    sinter_tensor descriptors[kUsual.descriptors];
    i64 words[kUsual.words];
    const Part* places[kUsual.words];
    GatheredParts parts(places, kUsual, assignment.room);
    if (Arguments arguments{.tensors = tensors, .descriptors = descriptors, .words = words, .parts = &parts};
        gather(arguments))
      return use(arguments);
  }
  for (Room room = kUsual + kUsual + assignment.room;; room = room + room) {
    const auto tensors = std::make_unique_for_overwrite<const sinter_tensor*[]>(room.tensors);
    const auto descriptors = std::make_unique_for_overwrite<sinter_tensor[]>(room.descriptors);
    const auto words = std::make_unique_for_overwrite<i64[]>(room.words);
    const auto places = std::make_unique_for_overwrite<const Part*[]>(room.words);
    GatheredParts parts(places.get(), room, assignment.room);
    Arguments arguments{
        .tensors = tensors.get(), .descriptors = descriptors.get(), .words = words.get(), .parts = &parts};
    if (gather(arguments)) return use(arguments);
  }
}

std::vector<int> find_aliases(const Arguments& arguments) {
  std::vector<int> aliases(arguments.tensor_count);
  for (int i = 0; i < arguments.tensor_count; ++i) {
    // Empty tensors have no address to tell them apart, and count as distinct.
    if (arguments.tensors[i]->data == nullptr) aliases[i] = i;
    while (!same_tensor(*arguments.tensors[aliases[i]], *arguments.tensors[i])) ++aliases[i];
  }
  return aliases;
}

/// Whether an element of the result comes from elements of the input at other places, so that working in
/// place would take a whole temporary. A reduction does not count, since it is over before anything is
/// written, and neither does a result that keeps most of the input where it is.
bool moves_elements(Array input, Array result) {
  using codegen::Op;
  enum Reach : u8 { kNone, kInPlace, kMoved };
  const codegen::GraphBuilder& builder = input.builder();
  std::vector<Reach> reach(builder.size(), kNone);
  reach[input.id()] = kInPlace;
  for (codegen::NodeId id = input.id() + 1; id <= result.id(); ++id) {
    const codegen::Node& node = builder.node(id);
    if (node.operands.empty() || codegen::is_reduction(node.op)) continue;
    const codegen::NodeId first = node.operands[0];
    const bool is_identity =
        (node.op == Op::reshape || node.op == Op::broadcast) && node.shape == builder.node(first).shape;
    if ((node.op == Op::update || node.op == Op::scatter || node.op == Op::scatter_add) &&
        reach[first] == kInPlace) {
      reach[id] = kInPlace;
      continue;
    }
    for (const codegen::NodeId operand : node.operands) reach[id] = std::max(reach[id], reach[operand]);
    if (reach[id] != kNone && !is_identity && !codegen::is_elementwise(node.op)) reach[id] = kMoved;
  }
  return reach[result.id()] == kMoved;
}

Traced trace_with(const Statement& statement, const Arguments& arguments, bool has_literal_bounds) {
  const Assignment& assignment = statement.assignment;
  const std::vector<int> aliases = find_aliases(arguments);
  Trace trace("assignment");
  codegen::GraphBuilder& builder = trace.builder();
  Inputs inputs(aliases, 1, has_literal_bounds);
  if (!assignment.resizes) inputs.tensor_at(0, assignment.type, assignment.extents);
  Array value = assignment.lower(statement.expression, inputs);
  if (assignment.resizes) value = conform(value, assignment.extents);

  const Array destination = inputs.find(0);
  const bool moves_destination = assignment.resizes && destination && moves_elements(destination, value);
  const auto equal = [&](const IndexExpr& a, const IndexExpr& b) { return builder.facts().equal(a, b); };
  if (!assignment.resizes || (destination && std::ranges::equal(destination.shape(), value.shape(), equal))) {
    builder.update(destination, ops::stretch(value, destination.shape()));
  } else {
    builder.output("y", value);
  }
  std::vector<std::pair<int, int>> tensor_aliases;
  for (int i = 1; i < arguments.tensor_count; ++i) {
    if (!arguments.is_number(i)) tensor_aliases.emplace_back(i, aliases[i]);
  }
  return {.graph = std::move(builder).finish(),
          .sources = inputs.sources(),
          .aliases = std::move(tensor_aliases),
          .literals = inputs.literals(),
          .constants = inputs.constants(),
          .is_assignment = true,
          .moves_destination = moves_destination};
}

/// Throws unless the graph can run on these arguments.
void check_requirements(const Traced& traced, const Arguments& arguments) {
  const std::vector<Probe> probes = find_probes(traced.graph, traced.sources, arguments);
  Assumptions assumptions = expecting(read_probes(probes, arguments));
  for (Assumption& assumption : assumptions) assumption.is_fixed = true;
  assume(traced.graph, probes, assumptions);
}

Traced trace_statement(const void* subject, const Arguments& arguments, bool may_guess) {
  const Statement& statement = *static_cast<const Statement*>(subject);
  int integers = 0;
  for (int i = 0; i < arguments.tensor_count; ++i) {
    if (arguments.is_number(i) && arguments.tensors[i]->type == SINTER_I64) ++integers;
  }
  if (!may_guess || integers < kManyBounds) return trace_with(statement, arguments, false);
  try {
    Traced traced = trace_with(statement, arguments, true);
    check_requirements(traced, arguments);
    return traced;
  } catch (const Error&) {
    return trace_with(statement, arguments, false);  // Its run can say what is wrong, with the true sizes.
  }
}

/// Whether the Tensor can take other memory without anybody noticing, and is large enough to gain from it.
bool may_change_memory(const Elements* elements) {
  return elements != nullptr && elements->capacity() >= kLeastSwappedBytes && !elements->is_shared() &&
         !elements->memory->is_exposed.load(std::memory_order_relaxed);
}

[[gnu::noinline]] void run_in_new_memory(const Statement& statement) {
  Elements fresh;
  gather_and_run(
      {statement.assignment, statement.expression, statement.is_last_use, fresh.tensor, nullptr, &fresh});
  statement.resizable->swap(fresh);
}

[[gnu::noinline]] void resize_and_run(const Statement& statement, const Launch& launch) {
  Context& context = Context::current();
  const RunOptions* options = Context::current_options();
  if (statement.destination.rank < 0) {
    Elements fresh;
    run_into_new(launch, std::array{&fresh}, context, options);
    return statement.resizable->swap(fresh);
  }
  const Resizable result{statement.resizable, statement.assignment.extents};
  run_resizing(launch.plan, context, launch.tensors, {&result, launch.plan.outputs().size()}, options)
      .check();
}

/// No expression needs what the destination holds.
[[gnu::always_inline]] inline void overwrite(const Statement& statement, const Arguments& arguments) {
  Context& context = Context::current();
  const RunOptions* options = Context::current_options();
  const Assignment& assignment = statement.assignment;
  std::shared_ptr<Routine> keeper;
  Routine& routine =
      assignment.cache->find(arguments, {&assignment, &statement, trace_statement}, context, options, keeper);
  const Traced& traced = *routine.key.traced;
  if (traced.moves_destination && may_change_memory(statement.resizable)) return run_in_new_memory(statement);

  routine.call(arguments, context, options, [&](const Launch& launch) __attribute__((always_inline)) {
    *launch.outputs = &statement.destination;
    if (statement.destination.rank >= 0 || statement.resizable == nullptr) [[likely]] {
      const Status status = launch.plan.run(context, launch.tensors, options);
      if (status.code() != Status::Code::wrong_output_shape) [[likely]] {
        return status.check();
      }
    }
    resize_and_run(statement, launch);
  });
}

/// Some expression may. The operands that are rescued are read from their copies, so they are gathered again.
[[gnu::noinline]] void keep_and_overwrite(const Statement& statement, const Arguments& arguments) {
  const Memory* memory = statement.memory;
  const sinter_tensor written = statement.resizable != nullptr ? all_bytes(*memory) : statement.destination;
  if (!is_named(written, memory)) return overwrite(statement, arguments);
  if (may_change_memory(statement.resizable)) return run_in_new_memory(statement);
  const OldValues old = rescue_readings(written, memory);
  try {
    with_arguments(statement, [&](const Arguments& rescued) { overwrite(statement, rescued); });
  } catch (...) {
    // The plan no longer knows that this is an update in place, which happens wholly or not at all.
    if (statement.resizable != nullptr && old.copy)
      std::memcpy(const_cast<void*>(old.from), old.copy.get(), old.bytes);
    throw;
  }
}

}  // namespace

void run_statement(const Statement& statement, const Arguments& arguments) {
  const Memory* memory = statement.memory;
  if (statement.resizable == nullptr && memory != nullptr && memory->used < memory->capacity) [[unlikely]] {
    check_still_owned(statement.destination, *memory);
  }
  if (statement.destination.data != nullptr && may_be_named(memory)) [[unlikely]] {
    return keep_and_overwrite(statement, arguments);
  }
  overwrite(statement, arguments);
}

void gather_and_run(const Statement& statement) {
  with_arguments(statement, [&](const Arguments& arguments) { run_statement(statement, arguments); });
}

codegen::Graph statement_graph(const Statement& statement) {
  return with_arguments(statement, [&](const Arguments& arguments) {
    const RoutineKey key{.traced = std::make_shared<Traced>(trace_statement(
                             &statement, arguments, Context::current().options().auto_specialise)),
                         .patterns = patterns_of(arguments)};
    return Routine(key, arguments, Context::current(), "").graph_for(arguments);
  });
}

bool try_copy(const sinter_tensor& source, const sinter_tensor& destination, const Memory* memory) {
  if (source.rank < 0 || !std::ranges::equal(shape_of(source), shape_of(destination)) || !is_dense(source) ||
      !is_dense(destination)) {
    return false;
  }
  before_write(destination, memory);
  if (const i64 bytes = byte_count(source); bytes > 0) std::memmove(destination.data, source.data, bytes);
  return true;
}

}  // namespace sinter::detail
