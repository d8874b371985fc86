/* The C interface between compiled code and the executor. Plain C99. */
#ifndef SINTER_ABI_H
#define SINTER_ABI_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { SINTER_ABI_VERSION = 1, SINTER_MAX_RANK = 8, SINTER_MEMO_SLOTS = 8 };

typedef enum sinter_type {
  SINTER_BOOL,
  SINTER_I8,
  SINTER_U8,
  SINTER_I16,
  SINTER_U16,
  SINTER_I32,
  SINTER_U32,
  SINTER_I64,
  SINTER_U64,
  SINTER_F16,
  SINTER_BF16,
  SINTER_F32,
  SINTER_F64
} sinter_type;

/* Strides count elements. */
typedef struct sinter_tensor {
  void* data;
  int32_t type; /* sinter_type */
  int32_t rank;
  int64_t shape[SINTER_MAX_RANK];
  int64_t strides[SINTER_MAX_RANK];
} sinter_tensor;

typedef enum sinter_kernel_status {
  SINTER_KERNEL_OK,
  SINTER_KERNEL_STOPPED,     /* poll asked for it */
  SINTER_KERNEL_BAD_INDEX,   /* fault holds the index and the length of the axis */
  SINTER_KERNEL_ZERO_DIVISOR /* in an integer division */
} sinter_kernel_status;

/* What one thread lends to the kernels that it runs. */
typedef struct sinter_worker {
  void* scratch; /* aligned to 64 bytes */
  /* A kernel subtracts roughly the cycles that it spends, and calls poll when this turns negative. */
  int64_t fuel;
  /* Refills the fuel. Nonzero means stop. */
  int32_t (*poll)(struct sinter_worker*);
  int64_t fault[2];
  /* Where a kernel notes what its scratch holds from earlier tasks. Zeroed before each step. */
  int64_t memo[SINTER_MEMO_SLOTS];
} sinter_worker;

/* Runs tasks [begin, end) of a step. Each argument is an address or a size. */
typedef int32_t (*sinter_kernel)(const int64_t* arguments, int64_t begin, int64_t end, sinter_worker* worker);

#ifdef __cplusplus
}
#endif

#endif
