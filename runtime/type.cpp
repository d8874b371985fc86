#include "sinter/runtime/type.h"

#include "sinter/runtime/abi.h"

static_assert(static_cast<int>(sinter::Type::f64) == SINTER_F64);
