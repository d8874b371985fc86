// The derivatives that are too long for their rows of the op table.
#pragma once

#include "sinter/codegen/graph/backward.h"

namespace sinter::codegen::derivative {

Array permute(const Backward& d);
Array slice(const Backward& d);
Array window(const Backward& d);
Array pad(const Backward& d);
Array concatenate(const Backward& d);
Array update(const Backward& d);
Array sum(const Backward& d);
Array prod(const Backward& d);
/// Of min and max. Ties share the gradient equally.
Array extreme(const Backward& d);
Array gather(const Backward& d);
Array scatter(const Backward& d);
Array scan(const Backward& d);

}  // namespace sinter::codegen::derivative
