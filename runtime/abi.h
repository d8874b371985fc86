/* How to call compiled code, in plain C99. Structs only ever gain fields at their ends. */
#ifndef SINTER_ABI_H
#define SINTER_ABI_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { SINTER_ABI_VERSION = 1, SINTER_MAX_RANK = 8, SINTER_MEMO_SLOTS = 8, SINTER_MESSAGE_BYTES = 400 };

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
  SINTER_KERNEL_STOPPED,      /* poll asked for it */
  SINTER_KERNEL_BAD_INDEX,    /* fault holds the index and the length of the axis */
  SINTER_KERNEL_ZERO_DIVISOR, /* in an integer division */
  SINTER_KERNEL_FAILED /* fault[0] is the address of a message, which lasts until the thread's next kernel */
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

/* The entries of a plan are laid out in plan_abi.h. */
typedef struct sinter_plan sinter_plan;

/* An exported function: one plan for each kind of CPU, the most demanding first. */
typedef struct sinter_function {
  int32_t abi_version; /* that of its plans, which may be newer than SINTER_ABI_VERSION */
  int32_t variant_count;
  const char* name;
  const sinter_plan* const* variants;
  void** loaded; /* a writable word, null at first, where the runtime keeps its sinter_loaded */
} sinter_function;

/* What a shared library of exported functions defines under the name `sinter_exports`. */
typedef struct sinter_library {
  int32_t abi_version;
  int32_t function_count;
  const sinter_function* const* functions;
} sinter_library;

typedef enum sinter_status {
  SINTER_OK,
  SINTER_ERROR, /* bad arguments, a bad index, a zero divisor */
  SINTER_ABORTED,
  SINTER_BUSY,
  SINTER_OUT_OF_MEMORY,
  SINTER_WRONG_OUTPUT_SHAPE /* though the inputs are fine */
} sinter_status;

/* How to make one call. Zero is the default of every field but the first. */
typedef struct sinter_call {
  size_t size;     /* sizeof(sinter_call) */
  int32_t workers; /* the most threads to use */
  /* In place of Sinter's threads: calls task(data, i) for each i below count, and waits for all of them. */
  void (*parallel_for)(void* user, int32_t count, void (*task)(void* data, int32_t i), void* data);
  /* Nonzero aborts the call. Any of its threads may ask, but only one at a time. */
  int32_t (*should_stop)(void* user);
  void* user;
  void* scratch; /* scratch_bytes of memory; without it, the calling thread keeps a block of its own */
  size_t scratch_bytes;
  char error[SINTER_MESSAGE_BYTES];
} sinter_call;

/* Both take the inputs and then the outputs, and return a sinter_status. `call` may be null. */

/* Fills in the type, shape and row-major strides of each output, and call->scratch_bytes. */
int32_t sinter_prepare(const sinter_function* function, sinter_call* call, sinter_tensor* const* tensors);
int32_t sinter_run(const sinter_function* function, sinter_call* call, const sinter_tensor* const* tensors);

#ifdef __cplusplus
}
#endif

#endif
