/* Prints the cosine similarity of each pair of sentences, from a MiniLM that was compiled ahead of time.
 *
 *   minilm "101 1037 4937 7719 102" "101 15768 3062 102"
 *
 * Each argument is one sentence, as token ids. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "encoder.h"

static void fail(const char* message) {
  fprintf(stderr, "minilm: %s\n", message);
  exit(1);
}

static void* allocate(int64_t count, size_t size) {
  void* memory = calloc(count, size);
  if (memory == NULL) fail("out of memory");
  return memory;
}

/* Counts the ids of a sentence, and stores them unless `ids` is null. */
static int64_t parse(const char* text, int64_t* ids) {
  int64_t count = 0;
  for (char* end = NULL;; text = end, ++count) {
    const int64_t id = strtoll(text, &end, 10);
    if (end == text) break;
    if (ids != NULL) ids[count] = id;
  }
  if (count == 0 || *text != 0) fail("a sentence must be token ids, with spaces between them");
  return count;
}

static sinter_tensor zero_ids(int64_t batch, int64_t length) {
  return (sinter_tensor){
      allocate(batch * length, sizeof(int64_t)), SINTER_I64, 2, {batch, length}, {length, 1}};
}

static double dot(const double* a, const double* b, int64_t width) {
  double sum = 0;
  for (int64_t k = 0; k < width; ++k) sum += a[k] * b[k];
  return sum;
}

int main(int argc, char** argv) {
  const int64_t batch = argc - 1;
  if (batch == 0) fail("give each sentence as token ids, such as \"101 15768 3062 102\"");
  int64_t length = 0;
  for (int64_t row = 0; row < batch; ++row) {
    const int64_t count = parse(argv[row + 1], NULL);
    if (count > length) length = count;
  }
  const sinter_tensor ids = zero_ids(batch, length);
  const sinter_tensor mask = zero_ids(batch, length);
  const sinter_tensor segments = zero_ids(batch, length);
  int64_t* const is_token = mask.data;
  for (int64_t row = 0; row < batch; ++row) {
    const int64_t count = parse(argv[row + 1], (int64_t*)ids.data + row * length);
    for (int64_t i = 0; i < count; ++i) is_token[row * length + i] = 1;
  }

  sinter_call call = {.size = sizeof call};
  sinter_tensor states = {0};
  if (encode_plan(&call, &ids, &mask, &segments, &states)) fail(call.error);
  const int64_t width = states.shape[2];
  float* const state = states.data = allocate(batch * length * width, sizeof(float));
  if (encode(&call, &ids, &mask, &segments, &states)) fail(call.error);

  /* A sentence points the way of the sum of its tokens' states. */
  double* const sums = allocate(batch * width, sizeof(double));
  for (int64_t token = 0; token < batch * length; ++token) {
    for (int64_t k = 0; k < width && is_token[token]; ++k)
      sums[token / length * width + k] += state[token * width + k];
  }
  for (const double* a = sums; a != sums + batch * width; a += width) {
    for (const double* b = sums; b != sums + batch * width; b += width) {
      printf(" %7.4f", dot(a, b, width) / sqrt(dot(a, a, width) * dot(b, b, width)));
    }
    putchar('\n');
  }
  free(sums);
  free(state);
  free(segments.data);
  free(mask.data);
  free(ids.data);
  return 0;
}
