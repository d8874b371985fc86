#include "my_kernels.h"

int main(void) {
  float in[3] = {1, 2, 3};
  float out[3] = {0};
  sinter_tensor x = {.data = in, .type = SINTER_F32, .rank = 1, .shape = {3}, .strides = {1}};
  sinter_tensor y = x;
  y.data = out;
  return twice(NULL, &x, &y) != 0 || out[2] != 6;
}
