#include "sinter/codegen/schedule/pack_table.h"

#include <algorithm>

#include "sinter/codegen/stage/analysis.h"
#include "sinter/codegen/stage/copier.h"

namespace sinter::codegen {
namespace {

constexpr int kStepsForEachRow = 2;

}  // namespace

std::optional<int> packable_table_axis(const Stage& stage, const Pipeline& pipeline) {
  const Access& table = stage.stores[0].access;
  const auto scattered =
      std::ranges::find_if(table.indices, [](const IndexExpr& i) { return uses_position({i}); });
  if (scattered == table.indices.end() || stage.stores.size() != 1 || stage.rank != 1 ||
      stage.reads(table.buffer) || pipeline.estimate_stride(table, 0) != 1) {
    return std::nullopt;
  }
  const auto axis = static_cast<int>(scattered - table.indices.begin());
  Indices others = table.indices;
  others.erase(others.begin() + axis);
  const std::int64_t rows = pipeline.buffers[table.buffer].shape[axis].constant().value_or(0);
  const bool is_busy =
      rows > 0 && provably_at_most(kStepsForEachRow * rows, product(std::span(stage.extents).subspan(1)));
  const bool has_own_columns = !uses_position(others) && Dependence(stage).of(others) == bit(0);
  return is_busy && has_own_columns ? std::optional(axis) : std::nullopt;
}

void pack_table(Group& group, Pipeline& pipeline, const Target& target) {
  Member& scatter = group.members.back();
  const std::optional<int> axis = packable_table_axis(scatter.stage, pipeline);
  if (!axis || group.tasks() == 1) return;

  Access& table = scatter.stage.stores[0].access;
  const Type type = pipeline.buffers[table.buffer].type;
  const Stage loops{.extents = {pipeline.buffers[table.buffer].shape[*axis], scatter.stage.extents[0]},
                    .rank = 2};
  const Access packed{pipeline.add_temporary(type, loops.extents, -1), loops.variables()};
  Access original = table;
  original.indices[*axis] = 0;
  for (IndexExpr& index : original.indices) index = replace_axes(index, {loops.variable(1)});
  original.indices[*axis] = loops.variable(0);
  table = {packed.buffer, {table.indices[*axis], scatter.stage.variable(0)}};

  const auto copy = [&](const Access& from, const Access& to) {
    Member member{.stage = loops,
                  .links = {Link{1}},
                  .nest = {.vector_axis = 1, .lanes = target.vector_bytes / size_of(type), .unroll = {1, 1}}};
    member.stage.stores.push_back(
        {to, member.stage.add({.kind = Expr::Kind::load, .type = type, .access = from})});
    return member;
  };
  group.members.insert(group.members.end() - 1, copy(original, packed));
  group.members.push_back(copy(packed, original));
}

}  // namespace sinter::codegen
