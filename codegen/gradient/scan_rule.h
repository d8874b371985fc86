#pragma once

#include "sinter/codegen/gradient/rules.h"
#include "sinter/codegen/graph/scan.h"

namespace sinter::codegen {

Array scan_rule(const Backward& d);

/// The histories of `trace_scan`, whose gradients also honour the custom gradients inside the step. The body
/// of a scan cannot hold those.
Arrays differentiable_scan(const Arrays& initial, const Arrays& sequences, int axis, const ScanStep& step);

}  // namespace sinter::codegen
