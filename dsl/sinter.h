// Sinter: NumPy-style tensor code, compiled into fused, vectorised, multi-threaded kernels.
#pragma once

#include "sinter/codegen/plan/compile.h"
#include "sinter/codegen/plan/explain.h"
#include "sinter/dsl/jit/export.h"
#include "sinter/dsl/jit/function.h"
#include "sinter/dsl/jit/gradient.h"
#include "sinter/dsl/typed/files.h"
#include "sinter/dsl/typed/foreign.h"
#include "sinter/dsl/typed/neural.h"
#include "sinter/dsl/typed/print.h"
#include "sinter/dsl/jit/quantised.h"
#include "sinter/dsl/typed/scan.h"
#include "sinter/dsl/typed/shapes.h"
#include "sinter/runtime/registry.h"
