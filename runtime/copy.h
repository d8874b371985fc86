#pragma once

#include "sinter/runtime/crew.h"

namespace sinter {

/// Copies between two tensors of one type and shape that do not overlap. The result is that of `Crew::run`.
bool copy_tensor(Crew& crew, int threads, const sinter_tensor& from, const sinter_tensor& to);
/// For a copy that commits or undoes an update, on a crew that watches no options: it cannot fail.
void copy_surely(Crew& crew, int threads, const sinter_tensor& from, const sinter_tensor& to);

}  // namespace sinter
