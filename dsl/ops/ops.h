// The whole operation library.
#pragma once

#include "sinter/dsl/ops/convolution.h"
#include "sinter/dsl/ops/creation.h"
#include "sinter/dsl/ops/elementwise.h"
#include "sinter/dsl/ops/indexing.h"
#include "sinter/dsl/ops/linear_algebra.h"
#include "sinter/dsl/ops/neural.h"
#include "sinter/dsl/ops/reductions.h"
#include "sinter/dsl/ops/scans.h"
#include "sinter/dsl/ops/views.h"
