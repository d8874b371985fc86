#include "sinter/codegen/schedule/allocate.h"

#include <algorithm>
#include <numeric>

namespace sinter::codegen {
namespace {

constexpr std::int64_t kLine = 64;

struct Life {
  int first;
  int last;
};
using Lives = std::map<BufferId, Life>;

void touch(Lives& lives, const Stage& stage, int time) {
  const auto extend = [&](BufferId buffer) {
    lives.try_emplace(buffer, Life{time, time}).first->second.last = time;
  };
  for (const Access& load : stage.loads()) extend(load.buffer);
  for (const Store& store : stage.stores) extend(store.access.buffer);
}

/// Sizes may be formulas, so buffers take turns in slots, each as large as its largest.
IndexExpr assign_offsets(const Lives& lives, const Pipeline& pipeline,
                         std::map<BufferId, IndexExpr>& offsets) {
  struct Slot {
    IndexExpr bytes;
    int busy_until;
    std::vector<BufferId> buffers;
  };
  std::vector<std::pair<BufferId, Life>> births(lives.begin(), lives.end());
  std::ranges::stable_sort(births, {}, [](const auto& birth) { return birth.second.first; });

  std::vector<Slot> slots;
  for (const auto& [buffer, life] : births) {
    const IndexExpr bytes = pipeline.buffers[buffer].bytes();
    Slot* best = nullptr;
    const auto misfit = [&](const Slot& slot) {
      return std::abs(pipeline.estimate(slot.bytes) - pipeline.estimate(bytes));
    };
    for (Slot& slot : slots) {
      if (slot.busy_until >= life.first || (best != nullptr && misfit(*best) <= misfit(slot))) continue;
      if (provably_at_most(bytes, slot.bytes) || provably_at_most(slot.bytes, bytes)) best = &slot;
    }
    if (best == nullptr) best = &slots.emplace_back(Slot{bytes, 0});
    best->bytes = max(best->bytes, bytes);
    best->busy_until = life.last;
    best->buffers.push_back(buffer);
  }

  IndexExpr end = 0;
  for (const Slot& slot : slots) {
    for (const BufferId buffer : slot.buffers) offsets[buffer] = end;
    end += round_up(slot.bytes, kLine);
  }
  return end;
}

/// Rows that start on lines load fastest, and rows a multiple of 4 KiB apart compete for one cache set.
IndexExpr padded_row(const IndexExpr& elements, Type type) {
  const std::int64_t line = kLine / size_of(type);
  if (provably_less(elements, 2 * line)) return elements;
  const IndexExpr rounded = round_up(elements, line);
  if (!rounded.constant()) return min(rounded, 2 * elements);
  return rounded.offset() % (64 * line) == 0 ? rounded + line : rounded;
}

/// Whether a collapsed loop runs on from one place of a buffer's axis into the next.
bool is_swept(BufferId buffer, int axis, const Group& group) {
  const auto divides = [](const Term& term) { return !std::ranges::all_of(term.factors, &Atom::is_leaf); };
  return std::ranges::any_of(group.members, [&](const Member& member) {
    return std::ranges::any_of(member.stage.loads(), [&](const Access& load) {
      return load.buffer == buffer && std::ranges::any_of(load.indices[axis].terms(), divides);
    });
  });
}

void shrink_to_tile(const Access& store, const Member& writer, const Group& group, Pipeline& pipeline) {
  Buffer& buffer = pipeline.buffers[store.buffer];
  const Indices& indices = store.indices;
  std::vector<int> order(buffer.shape.size());
  std::iota(order.rbegin(), order.rend(), 0);
  std::ranges::stable_sort(order, {}, [&](int axis) { return pipeline.estimate(buffer.strides[axis]); });
  buffer.kind = Buffer::Kind::tile;
  buffer.origin.resize(buffer.shape.size());

  std::vector<bool> is_cut(buffer.shape.size());
  for (int axis = 0; axis < std::ssize(group.axes); ++axis) {
    const TileAxis& tiled = group.axes[axis];
    if (!writer.links[axis]) continue;
    const Link& link = *writer.links[axis];
    const IndexExpr variable = writer.stage.variable(link.axis);
    const int panel = link.axis == writer.nest.vector_axis ? writer.nest.lanes : 1;
    for (std::size_t k = 0; k < indices.size(); ++k) {
      const int unit = indices[k] == variable ? 1 : panel;
      if (indices[k] != floor_div(variable, unit) || indices[k].constant()) continue;
      buffer.origin[k] = floor_div(group.tile_index(axis) * tiled.size * link.scale + link.low, unit);
      buffer.shape[k] = ceil_div(max(link.length(min(tiled.size, tiled.extent)), 0), unit);
      is_cut[k] = true;
      break;
    }
  }

  // Axes that no tile cuts may have been collapsed, so they stay contiguous too.
  IndexExpr stride = 1;
  for (const int axis : order) {
    buffer.strides[axis] =
        is_cut[axis] && !is_swept(store.buffer, axis, group) ? padded_row(stride, buffer.type) : stride;
    stride = buffer.strides[axis] * buffer.shape[axis];
  }
}

void allocate_scratch(Group& group, Pipeline& pipeline, const std::function<bool(BufferId)>& is_private) {
  Lives lives;
  for (int at = 0; at < std::ssize(group.members); ++at) touch(lives, group.members[at].stage, at);
  std::erase_if(lives, [&](const auto& entry) {
    return pipeline.buffers[entry.first].kind != Buffer::Kind::temporary || !is_private(entry.first);
  });
  for (const Member& member : group.members) {
    for (const Store& store : member.stage.stores) {
      const auto life = lives.find(store.access.buffer);
      if (life == lives.end()) continue;
      shrink_to_tile(store.access, member, group, pipeline);
      if (member.memo_slot) life->second = {0, static_cast<int>(group.members.size())};
    }
  }
  group.scratch_bytes = assign_offsets(lives, pipeline, group.scratch_offsets);
}

}  // namespace

IndexExpr steady_scratch_bytes(const Group& group, const Pipeline& pipeline) {
  const IndexExpr with_smallest_tiles = substitute(group.scratch_bytes, [&](const Atom& leaf) {
    return pipeline.is_abbreviation(leaf) ? std::optional(IndexExpr(0)) : std::nullopt;
  });
  if (with_smallest_tiles == group.scratch_bytes) return group.scratch_bytes;
  return max(group.scratch_bytes, with_smallest_tiles + group.tile_growth_bytes);
}

void allocate(Schedule& schedule, Pipeline& pipeline) {
  Lives lives;
  for (int at = 0; at < std::ssize(schedule.groups); ++at) {
    for (const Member& member : schedule.groups[at].members) touch(lives, member.stage, at);
  }
  for (Group& group : schedule.setup) allocate_scratch(group, pipeline, [](BufferId) { return true; });
  for (Group& group : schedule.groups) {
    allocate_scratch(group, pipeline,
                     [&](BufferId buffer) { return lives.at(buffer).first == lives.at(buffer).last; });
  }
  std::erase_if(lives, [&](const auto& entry) {
    return pipeline.buffers[entry.first].kind != Buffer::Kind::temporary;
  });
  schedule.arena_bytes = assign_offsets(lives, pipeline, schedule.arena_offsets);
}

}  // namespace sinter::codegen
