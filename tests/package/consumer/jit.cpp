#include <sinter/sinter.h>

#if __has_include(<llvm/IR/Module.h>)
#error "LLVM's include path has leaked"
#endif

int main() {
  int unused;  // An error, if Sinter's warning flags have leaked.
  sinter::Tensor<float, sinter::dyn> x(100);
  const sinter::Tensor y = x * 2 + 3;
  return sinter::sum(y).item() == 300 ? 0 : 1;
}
