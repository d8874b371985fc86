/* A plan is pure data, the same from the JIT and in a library. Plain C99.
 *
 * Every size in it is a `sinter_slot`: the position of the formula that computes it from the arguments.
 *
 * The format grows in two ways. A record may gain fields at its end, where zero keeps the old meaning; each
 * plan gives the sizes of its records, so any runtime can walk its tables. A plan that would go wrong on a
 * runtime that ignores such a field sets a bit in `capabilities`. A runtime refuses bits, kinds and names
 * that it does not know. */
#ifndef SINTER_PLAN_ABI_H
#define SINTER_PLAN_ABI_H

#include "sinter/runtime/abi.h"

/* In the abi_version of plans, functions and libraries. Version 1 lacks the fields that say "since version
 * 2". */
enum { SINTER_PLAN_VERSION = 2 };

/* Every bit of sinter_plan.capabilities that has a meaning so far. */
enum { SINTER_KNOWN_CAPABILITIES = 0 };

typedef int32_t sinter_slot;

typedef enum sinter_formula_kind {
  SINTER_FORMULA_CONSTANT, /* a */
  SINTER_FORMULA_EXTENT,   /* of parameter a, along axis b */
  SINTER_FORMULA_STRIDE,   /* likewise */
  SINTER_FORMULA_SCALAR,   /* the value of parameter a, a rank-0 integer */
  SINTER_FORMULA_ADD,      /* from here on, a and b are earlier slots */
  SINTER_FORMULA_MULTIPLY,
  SINTER_FORMULA_FLOOR_DIVIDE, /* a divisor of zero counts as one */
  SINTER_FORMULA_MIN,
  SINTER_FORMULA_MAX
} sinter_formula_kind;

typedef struct sinter_formula {
  int64_t a;
  int32_t b;
  int32_t kind; /* sinter_formula_kind */
} sinter_formula;

typedef enum sinter_parameter_flag {
  SINTER_WRITTEN = 1,       /* an output or an inout */
  SINTER_FITS_ROW_MAJOR = 2 /* so a row-major copy can stand in for it */
} sinter_parameter_flag;

typedef struct sinter_parameter {
  const char* name;
  int32_t type; /* sinter_type */
  int32_t rank;
  int32_t flags;      /* sinter_parameter_flag */
  sinter_slot offset; /* of an observed value, in the arena */
  sinter_slot shape[SINTER_MAX_RANK];
  sinter_slot strides[SINTER_MAX_RANK];
} sinter_parameter;

typedef struct sinter_requirement {
  const char* message; /* each {} stands for the next of `shown` */
  const sinter_slot* shown;
  int32_t shown_count;
  sinter_slot value;
  int32_t may_be_positive; /* else it must be zero */
} sinter_requirement;

typedef enum sinter_argument_kind {
  SINTER_ARGUMENT_PARAMETER, /* the data of parameter `index` */
  SINTER_ARGUMENT_CONSTANT,  /* the bytes of constant `index` */
  SINTER_ARGUMENT_ARENA,     /* the arena, as many bytes in as slot `index` says */
  SINTER_ARGUMENT_SIZE       /* slot `index` */
} sinter_argument_kind;

typedef struct sinter_argument {
  int32_t kind; /* sinter_argument_kind */
  int32_t index;
} sinter_argument;

typedef enum sinter_step_kind {
  SINTER_STEP_KERNEL, /* runs `kernel` on ranges of its tasks */
  SINTER_STEP_CALL    /* calls `routine`, one of those in routines.h */
} sinter_step_kind;

/* One parallel loop. */
typedef struct sinter_step {
  const char* name;
  const char* operations;
  sinter_kernel kernel;
  const sinter_argument* arguments;
  int32_t argument_count;
  sinter_slot tasks;
  sinter_slot scratch_bytes; /* for each worker */
  sinter_slot cycles;
  sinter_slot bytes;
  sinter_slot flops;
  /* Since version 2. */
  const char* routine;
  int32_t kind; /* sinter_step_kind */
  int32_t reserved;
} sinter_step;

/* Either `data`, or what `setup` writes from earlier constants when the plan is loaded. */
typedef struct sinter_constant {
  const void* data;
  int64_t size;
  const sinter_step* setup;
  const char* recipe; /* equal for setups with equal kernels */
} sinter_constant;

/* The slice of an inout that a run may write. */
typedef struct sinter_overwrite {
  int64_t steps[SINTER_MAX_RANK];
  sinter_slot starts[SINTER_MAX_RANK];
  sinter_slot shape[SINTER_MAX_RANK];
  int32_t parameter;
} sinter_overwrite;

typedef struct sinter_record_sizes {
  int32_t plan, formula, parameter, requirement, argument, step, constant, overwrite;
} sinter_record_sizes;

#define SINTER_RECORD_SIZES                                                                               \
  {sizeof(sinter_plan),     sizeof(sinter_formula), sizeof(sinter_parameter), sizeof(sinter_requirement), \
   sizeof(sinter_argument), sizeof(sinter_step),    sizeof(sinter_constant),  sizeof(sinter_overwrite)}

struct sinter_plan {
  int32_t abi_version;
  int32_t can_fail; /* whether a kernel may return an error once an inout has been written */
  const char* name;
  const char* target;   /* the name of the CPU that the kernels are for */
  const char* features; /* what they need of it, as in "+avx2,+fma" */

  const sinter_formula* formulas;
  const sinter_parameter* parameters; /* the inputs, the outputs, then the observed values */
  const sinter_requirement* requirements;
  const sinter_constant* constants;
  const sinter_step* steps;
  const sinter_overwrite* overwrites;

  int32_t formula_count;
  int32_t input_count;
  int32_t output_count;
  int32_t observed_count;
  int32_t requirement_count;
  int32_t constant_count;
  int32_t step_count;
  int32_t overwrite_count;
  sinter_slot arena_bytes;

  /* Since version 2. */
  uint64_t capabilities; /* what it needs of the runtime */
  sinter_record_sizes sizes;
};

/* What the word of a sinter_function points to once it has been called. A library of version 2 calls
 * `release` when it is unloaded. */
typedef struct sinter_loaded {
  void (*release)(struct sinter_loaded* self);
} sinter_loaded;

#endif
