#include "sinter/codegen/plan/image.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <set>
#include <stdexcept>

#include "sinter/codegen/plan/formulas.h"

namespace sinter::codegen {
namespace {

static_assert(sizeof(void*) == 8, "every target has the host's layout of a plan");

using PointerKind = PlanImage::Pointer::Kind;

/// Whether each stride is the row-major one, or free to be.
bool fits_row_major(const Graph& graph, const Parameter& parameter, const std::set<Atom>& free_strides) {
  const Shape& shape = graph.nodes[parameter.node].shape;
  const Indices dense = row_major_strides(shape);
  const Indices declared = row_major_strides(declared_shape(graph, parameter));
  for (std::size_t axis = 0; axis < parameter.strides.size(); ++axis) {
    const IndexExpr& stride = parameter.strides[axis];
    const bool is_free = stride.atom() != nullptr && free_strides.contains(*stride.atom());
    if (!is_free && shape[axis] != 1 && stride != dense[axis] && stride != declared[axis]) return false;
  }
  return true;
}

class ImageWriter {
 public:
  ImageWriter(const Graph& graph, const Blueprint& blueprint, const Target& target, int observed)
      : graph_(graph),
        blueprint_(blueprint),
        target_(target),
        parameters_(parameters_of(graph)),
        visible_(static_cast<int>(parameters_.size()) - observed),
        formulas_(graph),
        arena_bytes_(blueprint.arena_bytes) {
    for (const Parameter* parameter : std::span(parameters_).subspan(visible_)) {
      const Node& node = graph.nodes[parameter->node];
      observed_offsets_.push_back(round_up(arena_bytes_, 64));
      arena_bytes_ = observed_offsets_.back() + product(node.shape) * size_of(node.type);
    }
  }

  PlanImage write() && {
    const std::size_t plan = extend(sizeof(sinter_plan));
    const auto table = [&](std::size_t field, std::size_t start) {
      point(plan + field, PointerKind::image, start);
    };
    text(plan + offsetof(sinter_plan, name), graph_.name == "main" ? "" : graph_.name);
    text(plan + offsetof(sinter_plan, target), target_.name);
    text(plan + offsetof(sinter_plan, features), target_.features);
    table(offsetof(sinter_plan, parameters), write_parameters());
    table(offsetof(sinter_plan, requirements), write_requirements());
    table(offsetof(sinter_plan, constants), write_constants());
    table(offsetof(sinter_plan, steps), write_steps(blueprint_.steps));
    table(offsetof(sinter_plan, overwrites), write_overwrites());
    const sinter_slot arena_bytes = formulas_.slot(arena_bytes_);
    table(offsetof(sinter_plan, formulas), append_all(formulas_.table()));
    const auto count = [](const auto& items) { return static_cast<std::int32_t>(items.size()); };
    put(plan, sinter_plan{.abi_version = SINTER_PLAN_VERSION,
                          .can_fail = blueprint_.can_fail ? 1 : 0,
                          .formula_count = count(formulas_.table()),
                          .input_count = count(graph_.inputs),
                          .output_count = visible_ - count(graph_.inputs),
                          .observed_count = count(observed_offsets_),
                          .requirement_count = count(graph_.requirements),
                          .constant_count = count(blueprint_.constants),
                          .step_count = count(blueprint_.steps),
                          .overwrite_count = count(blueprint_.overwrites),
                          .arena_bytes = arena_bytes,
                          .sizes = SINTER_RECORD_SIZES});
    std::ranges::sort(image_.pointers, {}, &PlanImage::Pointer::offset);
    return std::move(image_);
  }

 private:
  /// Zeroed and aligned room at the end.
  std::size_t extend(std::size_t bytes) {
    const std::size_t start = (image_.bytes.size() + 7) / 8 * 8;
    image_.bytes.resize(start + bytes);
    return start;
  }

  /// Padding is cleared, so that equal plans give equal object files.
  template <class T>
  void put(std::size_t at, T value) {
#if __has_builtin(__builtin_clear_padding)
    __builtin_clear_padding(&value);
#endif
    std::memcpy(image_.bytes.data() + at, &value, sizeof value);
  }

  template <class T>
  std::size_t append_all(const std::vector<T>& items) {
    const std::size_t start = extend(items.size() * sizeof(T));
    for (std::size_t i = 0; i < items.size(); ++i) put(start + i * sizeof(T), items[i]);
    return start;
  }

  /// `describe` gets each position and its offset, and may append more. It leaves pointers to `point`.
  template <class T, class Describe>
  std::size_t append_each(std::size_t count, Describe describe) {
    const std::size_t start = extend(count * sizeof(T));
    for (std::size_t i = 0; i < count; ++i) put<T>(start + i * sizeof(T), describe(i, start + i * sizeof(T)));
    return start;
  }

  void point(std::size_t at, PointerKind kind, std::size_t index) {
    image_.pointers.push_back({at, kind, index});
  }

  void text(std::size_t at, const std::string& text) {
    const auto [entry, is_new] = texts_.try_emplace(text);
    if (is_new) {
      entry->second = extend(text.size() + 1);
      std::memcpy(image_.bytes.data() + entry->second, text.data(), text.size());
    }
    point(at, PointerKind::image, entry->second);
  }

  void slots(const Indices& values, sinter_slot* destination) {
    for (const IndexExpr& value : values) *destination++ = formulas_.slot(value);
  }

  std::size_t write_parameters() {
    std::set<Atom> free_strides;
    for (const Parameter* parameter : parameters_) {
      for (const IndexExpr& stride : parameter->strides) {
        const sinter_slot slot = formulas_.slot(stride);
        if (formulas_.table()[slot].kind == SINTER_FORMULA_STRIDE) free_strides.insert(*stride.atom());
      }
    }
    return append_each<sinter_parameter>(parameters_.size(), [&](int i, std::size_t at) {
      const Parameter& parameter = *parameters_[i];
      const Shape& shape = declared_shape(graph_, parameter);
      text(at + offsetof(sinter_parameter, name), parameter.name);
      sinter_parameter entry{.type = static_cast<int>(graph_.nodes[parameter.node].type),
                             .rank = static_cast<int>(shape.size())};
      if (parameter.updated || i >= std::ssize(graph_.inputs)) entry.flags |= SINTER_WRITTEN;
      if (fits_row_major(graph_, parameter, free_strides)) entry.flags |= SINTER_FITS_ROW_MAJOR;
      if (i >= visible_) entry.offset = formulas_.slot(observed_offsets_[i - visible_]);
      slots(shape, entry.shape);
      slots(strides_of(graph_, parameter), entry.strides);
      return entry;
    });
  }

  std::size_t write_requirements() {
    return append_each<sinter_requirement>(graph_.requirements.size(), [&](std::size_t i, std::size_t at) {
      const Requirement& requirement = graph_.requirements[i];
      std::vector<sinter_slot> shown(requirement.shown.size());
      slots(requirement.shown, shown.data());
      text(at + offsetof(sinter_requirement, message), requirement.message);
      point(at + offsetof(sinter_requirement, shown), PointerKind::image, append_all(shown));
      return sinter_requirement{
          .shown_count = static_cast<int>(shown.size()),
          .value = formulas_.slot(requirement.value),
          .may_be_positive = requirement.kind == Requirement::Kind::nonnegative ? 1 : 0};
    });
  }

  sinter_argument describe(const Argument& argument) {
    switch (argument.kind) {
      case Argument::Kind::parameter:
        if (argument.index < visible_) return {SINTER_ARGUMENT_PARAMETER, argument.index};
        return {SINTER_ARGUMENT_ARENA, formulas_.slot(observed_offsets_[argument.index - visible_])};
      case Argument::Kind::constant:
        return {SINTER_ARGUMENT_CONSTANT, argument.index};
      case Argument::Kind::arena:
        return {SINTER_ARGUMENT_ARENA, formulas_.slot(argument.value)};
      default:
        return {SINTER_ARGUMENT_SIZE, formulas_.slot(argument.value)};
    }
  }

  std::size_t write_steps(std::span<const Step> steps) {
    return append_each<sinter_step>(steps.size(), [&](std::size_t i, std::size_t at) {
      const Step& step = steps[i];
      text(at + offsetof(sinter_step, name), step.name);
      text(at + offsetof(sinter_step, operations), step.operations);
      if (step.kernel) {
        point(at + offsetof(sinter_step, kernel), PointerKind::kernel, image_.kernels.size());
        image_.kernels.push_back(&step);
      } else {
        text(at + offsetof(sinter_step, routine), step.routine);
      }
      std::vector<sinter_argument> arguments;
      for (const Argument& argument : step.arguments) arguments.push_back(describe(argument));
      point(at + offsetof(sinter_step, arguments), PointerKind::image, append_all(arguments));
      return sinter_step{.argument_count = static_cast<int>(arguments.size()),
                         .tasks = formulas_.slot(step.tasks),
                         .scratch_bytes = formulas_.slot(step.scratch_bytes),
                         .cycles = formulas_.slot(step.cycles),
                         .bytes = formulas_.slot(step.bytes),
                         .flops = formulas_.slot(step.flops),
                         .kind = step.kernel ? SINTER_STEP_KERNEL : SINTER_STEP_CALL};
    });
  }

  std::size_t write_constants() {
    return append_each<sinter_constant>(blueprint_.constants.size(), [&](std::size_t i, std::size_t at) {
      const auto& [data, size, setup] = blueprint_.constants[i];
      if (!setup) {
        point(at + offsetof(sinter_constant, data), PointerKind::constant, i);
        return sinter_constant{.size = data->size};
      }
      const auto is_fixed = [](const Argument& argument) {
        return argument.kind == Argument::Kind::constant ||
               (argument.kind == Argument::Kind::size && argument.value.constant());
      };
      if (!std::ranges::all_of(setup->arguments, is_fixed) || !setup->tasks.constant() ||
          !setup->scratch_bytes.constant() || !setup->cycles.constant()) {
        throw std::logic_error("the setup " + setup->name + " depends on a run");
      }
      const std::string code =
          setup->kernel ? canonical_bytes(*setup->kernel) + target_.features : setup->routine;
      text(at + offsetof(sinter_constant, recipe), fmt::format("{:x}", std::hash<std::string>()(code)));
      point(at + offsetof(sinter_constant, setup), PointerKind::image, write_steps({&*setup, 1}));
      return sinter_constant{.size = size};
    });
  }

  std::size_t write_overwrites() {
    return append_each<sinter_overwrite>(blueprint_.overwrites.size(), [&](std::size_t i, std::size_t) {
      const Overwrite& overwrite = blueprint_.overwrites[i];
      sinter_overwrite entry{.parameter = overwrite.parameter};
      std::ranges::copy(overwrite.steps, entry.steps);
      slots(overwrite.starts, entry.starts);
      slots(overwrite.shape, entry.shape);
      return entry;
    });
  }

  const Graph& graph_;
  const Blueprint& blueprint_;
  const Target& target_;
  std::vector<const Parameter*> parameters_;
  int visible_;  ///< How many of them the caller passes.
  Formulas formulas_;
  IndexExpr arena_bytes_;
  Indices observed_offsets_;
  std::map<std::string, std::size_t> texts_;
  PlanImage image_;
};

}  // namespace

PlanImage make_image(const Graph& graph, const Blueprint& blueprint, const Target& target, int observed) {
  return ImageWriter(graph, blueprint, target, observed).write();
}

PlanSource link(const PlanImage& image, std::span<const sinter_kernel> kernels,
                std::span<const std::shared_ptr<const ConstantData>> constants,
                std::shared_ptr<const void> code) {
  const auto linked = std::make_shared<std::pair<std::vector<std::byte>, std::shared_ptr<const void>>>(
      image.bytes, std::move(code));
  std::byte* bytes = linked->first.data();
  for (const auto [offset, kind, index] : image.pointers) {
    const void* address = kind == PointerKind::image    ? bytes + index
                          : kind == PointerKind::kernel ? reinterpret_cast<const void*>(kernels[index])
                                                        : constants[index]->bytes.get();
    std::memcpy(bytes + offset, &address, sizeof address);
  }
  PlanSource source{{linked, reinterpret_cast<const sinter_plan*>(bytes)}};
  for (const auto& constant : constants) source.constants.push_back({constant, constant && constant->mapped});
  return source;
}

}  // namespace sinter::codegen
