#include "sinter/runtime/routines.h"

#include <string_view>

namespace sinter {

Routine find_routine(const sinter_step& step) {
  static constexpr struct {
    std::string_view name;
    int argument_count;
    Routine routine;
  } kRoutines[] = {{"argsort", 5, argsort}};
  for (const auto& [name, argument_count, routine] : kRoutines) {
    if (step.kind == SINTER_STEP_CALL && name == step.routine && argument_count == step.argument_count) {
      return routine;
    }
  }
  return nullptr;
}

}  // namespace sinter
