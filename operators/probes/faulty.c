/* For featgen's tests: the operator `Faulty` breaks the rule that its key `fault` names. */
#include "featgen_operator.h"

#ifndef VERSION
#define VERSION FEATGEN_ABI_VERSION
#endif

#ifdef UNDEFINED
void not_in_any_library(void);
void call_it(void) { not_in_any_library(); }
#endif

static int32_t create(const struct FeatgenFeature *feature, void **instance, uint8_t *readings,
                      char *error) {
  const char *fault = featgen_key(feature, "fault", "");
  if (strcmp(fault, "json") == 0) return featgen_fail(error, "%s", feature->json);
  if (strcmp(fault, "reading") == 0) readings[0] = 99;
  *instance = strcpy((char *)malloc(strlen(fault) + 1), fault);
  return 0;
}

static int32_t process(void *instance, const struct ArrowSchema *inputs_schema,
                       struct ArrowArray *inputs, struct ArrowSchema *schema,
                       struct ArrowArray *result, char *error) {
#define IS(fault) (strcmp((const char *)instance, fault) == 0)
  (void)inputs_schema;
  int64_t rows = inputs->length;
  if (IS("silent")) return 7;
  if (IS("batch") && rows > 1) return featgen_fail(error, "too many at once");
  if (IS("nothing")) return 0;
  if (IS("rows")) return featgen_new_column(schema, result, "l", rows + 1, 0);
  if (IS("type")) return featgen_new_column(schema, result, "tdD", rows, 0);
  if (IS("format")) return featgen_new_column(schema, result, "?", rows, 0);
  if (IS("childless")) return featgen_new_column(schema, result, "+l", rows, 0);
  if (IS("list offsets")) {
    featgen_new_column(schema, result, "+l", rows, 0);
    ((int32_t *)result->buffers[1])[rows] = 1000;
    return featgen_new_column(schema->children[0], result->children[0], "l", 1, 0);
  }
  featgen_new_column(schema, result, "u", rows, 1);
  int32_t *ends = (int32_t *)result->buffers[1];
  if (IS("buffers")) result->n_buffers = 2;
  if (IS("offsets")) ends[rows] = -1;
  if (IS("no offsets")) {
    free(ends);
    result->buffers[1] = NULL;
  }
  if (IS("null count")) result->null_count = 1;
  if (IS("utf8")) {
    ends[rows] = 1;
    *(uint8_t *)result->buffers[2] = 0xff;
  }
  return 0;
}

const struct FeatgenLibrary *featgen_library(void) {
  static const struct FeatgenOperator operators[] = {{"Faulty", create, process, free}};
  static const struct FeatgenLibrary library = {VERSION, 1, operators};
  return &library;
}
