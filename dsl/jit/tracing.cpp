#include "sinter/dsl/jit/tracing.h"

#include <fmt/core.h>

namespace sinter::detail {

TracedParameters::TracedParameters(const Inputs& inputs) : inputs_(inputs) {
  Trace::current().uses().resize(inputs.sources().size());
}

void TracedParameters::watch(const Handle& handle, int input, int position) {
  Trace::current().uses()[input].position = position;
  handle.stand_for_input(input);
}

void TracedParameters::stop_watching() { uses_ = Trace::current().uses(); }

void TracedParameters::record_updates(int position, const Structure& structure, const codegen::Arrays& after) {
  const auto& [original, first, before] = before_[position];
  const auto refuse = [&](std::string_view problem) {
    throw Error(fmt::format("argument {} is an inout, but the function {}", position, problem));
  };
  if (before.size() != after.size()) refuse("changes its number of tensors");
  if (structure.words != original.words) {
    refuse("changes a plain field, which no run writes back; make the field a tensor, or change it outside");
  }
  bool written = before.empty();
  for (int i = 0; i < std::ssize(before); ++i) {
    int& first_write = uses_[first + i].first_write;
    if (after[i].id() == before[i].id()) {
      first_write = InputUse::kNever;
      continue;
    }
    if (first_write == InputUse::kNever) first_write = 0;  // The variable was replaced, at an unknown time.
    const Array input = inputs_.find(first + i);
    codegen::ShapeCheck check("inout", {input, after[i]});
    for (int axis = 0; axis < input.rank(); ++axis) {
      check.same(input.shape()[axis], after[i].shape()[axis], "an inout cannot change its shape");
    }
    input.builder().update(input, after[i]);
    written = true;
  }
  if (!written) refuse("never writes it; is it taken by reference?");
  has_inouts_ = true;
}

Traced TracedParameters::into_traced(std::shared_ptr<const void> results, bool returns_void) && {
  if (returns_void && !has_inouts_ && Trace::current().has_written_copy()) {
    throw Error(
        "the function writes only a copy of an argument and returns nothing, so the write would be lost; take "
        "the argument by reference, and pass it as inout(...)");
  }
  return {.graph = std::move(Trace::current().builder()).finish(),
          .sources = inputs_.sources(),
          .constants = inputs_.constants(),
          .results = std::move(results),
          .uses = std::move(uses_),
          .has_inouts = has_inouts_};
}

void add_output(Array value) {
  Trace& trace = Trace::current();
  const int position = trace.count_output();
  if (position == kMaxArguments) throw Error(kTooManyArguments);
  trace.builder().output(fmt::format("y{}", position), value);
}

}  // namespace sinter::detail
