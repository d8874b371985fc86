#include <sinter/sinter.h>

using namespace sinter;

SINTER_EXPORT(twice, "x -> y", [](Value<float, dyn> x) { return x * 2; });
