// A library that uses Sinter without its host knowing.
#include "sinter/tests/runtime/tiny_plan.h"

extern "C" std::int64_t count_on_threads() {
  using namespace sinter::testing;
  std::vector<std::int64_t> values(1000);
  TinyPlan(increment).run(sinter::Context::current(), values).check();
  return values.back();
}
