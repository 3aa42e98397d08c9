/* featgen's interface for custom operators. It needs C99 or C++, and no other library.
 *
 * A library exports one function, featgen_library(), which lists its operators. An operator is
 * created from a feature's JSON, turns whole columns into one column, and is destroyed. Columns
 * cross in the Arrow C Data Interface. docs/custom-operators.md has a guide and the types.
 *
 * Who owns what
 *   - What featgen passes by a const pointer is featgen's, and is valid during that call only.
 *   - The tables that featgen_library() returns are the library's, and are valid for ever. featgen
 *     never unloads a library.
 *   - An instance is the library's. featgen hands it back once, to destroy().
 *   - An Arrow struct is freed by its own release callback, so the two sides may have different
 *     allocators. See process() for who calls it.
 *
 * What may run at once
 *   - Any function, and any release callback, may be called on any thread.
 *   - create() and calls on different instances may overlap, so global state needs a lock.
 *   - Calls on one instance overlap only if the feature says "is_op_thread_safe": true.
 *
 * No exception or panic may leave these functions.
 */
#ifndef FEATGEN_OPERATOR_H
#define FEATGEN_OPERATOR_H

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

/* These definitions are Apache Arrow's, which asks that they be copied as they are:
 * https://arrow.apache.org/docs/format/CDataInterface.html */
#ifndef ARROW_C_DATA_INTERFACE
#define ARROW_C_DATA_INTERFACE

#define ARROW_FLAG_DICTIONARY_ORDERED 1
#define ARROW_FLAG_NULLABLE 2
#define ARROW_FLAG_MAP_KEYS_SORTED 4

struct ArrowSchema {
  const char *format;
  const char *name;
  const char *metadata;
  int64_t flags;
  int64_t n_children;
  struct ArrowSchema **children;
  struct ArrowSchema *dictionary;
  void (*release)(struct ArrowSchema *);
  void *private_data;
};

struct ArrowArray {
  int64_t length;
  int64_t null_count;
  int64_t offset;
  int64_t n_buffers;
  int64_t n_children;
  const void **buffers;
  struct ArrowArray **children;
  struct ArrowArray *dictionary;
  void (*release)(struct ArrowArray *);
  void *private_data;
};

#endif /* ARROW_C_DATA_INTERFACE */

/* Changes whenever a struct or a rule of this header does. */
#define FEATGEN_ABI_VERSION 1

/* The size of every `error` buffer. A function that fails writes a NUL-terminated message there. */
#define FEATGEN_ERROR_SIZE 1024

/* How an operator wants an input. featgen converts, and reports what is no number. */
enum FeatgenReading {
  FEATGEN_AS_IS = 0, /* the column's own type, reduced to the few that the guide lists */
  /* One value a row. */
  FEATGEN_TEXT = 1,    /* utf8 */
  FEATGEN_INTEGER = 2, /* int64 */
  FEATGEN_NUMBER = 3,  /* float64 */
  /* A list for each row: the cell's values or, in a sequence feature, its elements. */
  FEATGEN_TEXTS = 4,
  FEATGEN_INTEGERS = 5,
  FEATGEN_NUMBERS = 6
};

/* The feature for which an instance is created. All text is UTF-8. */
struct FeatgenFeature {
  /* Its whole JSON object. In a sequence, is_sequence and sequence_delim are filled in, and so is
   * sequence_length if there is a limit. */
  const char *json;
  /* The same for those without a JSON parser: key, value, key, value, ..., NULL. A value is its
   * JSON text, except that a string with no U+0000 in it is given bare. Nulls are left out. */
  const char *const *keys;
  int64_t n_inputs; /* at least 1 */
  int32_t is_sequence;
};

/* Its functions return 0 if they succeed. */
struct FeatgenOperator {
  const char *name; /* the operator_name of fg.json */

  /* Sets *instance, to NULL if there is no state. `readings` has a FeatgenReading for each input,
   * FEATGEN_AS_IS at first; every instance for one feature must choose the same. */
  int32_t (*create)(const struct FeatgenFeature *feature, void **instance, uint8_t *readings,
                    char *error);

  /* `inputs` is a struct array of at least one row, with a child for each input. Every `offset` in
   * it is 0, and every buffer of offsets starts with 0. It may not be written to. featgen releases
   * it after the call; to keep it or a child for longer, move that out by Arrow's rules.
   *
   * `result` and `result_schema` start zeroed, and are to be filled with a column of as many rows.
   * featgen releases whichever has a release callback, also after a failure.
   *
   * After a failure featgen calls the same instance with fewer of the rows, to find those at fault. */
  int32_t (*process)(void *instance, const struct ArrowSchema *inputs_schema,
                     struct ArrowArray *inputs, struct ArrowSchema *result_schema,
                     struct ArrowArray *result, char *error);

  void (*destroy)(void *instance); /* may be NULL */
};

struct FeatgenLibrary {
  uint32_t abi_version; /* FEATGEN_ABI_VERSION; this field comes first in every version */
  uint32_t n_operators;
  const struct FeatgenOperator *operators;
};

__attribute__((visibility("default"))) const struct FeatgenLibrary *featgen_library(void);

/* ---- Conveniences. They are no part of the ABI. ---- */

/* Writes a message as printf would, and gives the status of a failure. */
__attribute__((format(printf, 2, 3))) static inline int32_t featgen_fail(char *error,
                                                                         const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(error, FEATGEN_ERROR_SIZE, format, arguments);
  va_end(arguments);
  return 1;
}

/* The value of one of the feature's keys, or `absent`. */
static inline const char *featgen_key(const struct FeatgenFeature *feature, const char *key,
                                      const char *absent) {
  for (const char *const *pair = feature->keys; *pair; pair += 2) {
    if (strcmp(pair[0], key) == 0) return pair[1];
  }
  return absent;
}

/* Whether an input has a null at this position. */
static inline int featgen_is_null(const struct ArrowArray *input, int64_t at) {
  const uint8_t *valid = (const uint8_t *)input->buffers[0];
  return valid && !(valid[at / 8] >> (at % 8) & 1);
}

/* Puts a null into a column that featgen_new_column() made. */
static inline void featgen_set_null(struct ArrowArray *column, int64_t at) {
  ((uint8_t *)column->buffers[0])[at / 8] &= (uint8_t)~(1 << (at % 8));
}

struct FeatgenSchemaParts {
  struct ArrowSchema *child, item;
};

struct FeatgenArrayParts {
  void *buffers[3];
  struct ArrowArray *child, item;
};

static inline void featgen_release_schema(struct ArrowSchema *schema) {
  struct FeatgenSchemaParts *parts = (struct FeatgenSchemaParts *)schema->private_data;
  if (parts->item.release) parts->item.release(&parts->item);
  free(parts);
  schema->release = NULL;
}

static inline void featgen_release_array(struct ArrowArray *array) {
  struct FeatgenArrayParts *parts = (struct FeatgenArrayParts *)array->private_data;
  if (parts->item.release) parts->item.release(&parts->item);
  for (int at = 0; at < 3; at++) free(parts->buffers[at]);
  free(parts);
  array->release = NULL;
}

/* Fills two zeroed structs with a column of zeros, and returns 0, or 1 if memory ran out.
 *
 *   format             buffers[1]                     and
 *   "i" "l" "f" "g"    int32, int64, float, double
 *   "u" (text)         length + 1 int32 offsets       `text_bytes` bytes in buffers[2]
 *   "+l" (lists)       length + 1 int32 offsets       children[0], for another call to fill
 *
 * `format` is kept, so pass a literal. */
static inline int featgen_new_column(struct ArrowSchema *schema, struct ArrowArray *array,
                                     const char *format, int64_t length, int64_t text_bytes) {
  int is_list = format[0] == '+', is_text = format[0] == 'u';
  size_t valid_bytes = (size_t)length / 8 + 1;

  struct FeatgenSchemaParts *type = (struct FeatgenSchemaParts *)calloc(1, sizeof *type);
  if (!type) return 1;
  type->child = &type->item;
  schema->format = format;
  schema->name = "item";
  schema->flags = ARROW_FLAG_NULLABLE;
  schema->n_children = is_list;
  schema->children = &type->child;
  schema->private_data = type;
  schema->release = featgen_release_schema;

  struct FeatgenArrayParts *parts = (struct FeatgenArrayParts *)calloc(1, sizeof *parts);
  if (!parts) return 1;
  parts->child = &parts->item;
  parts->buffers[0] = malloc(valid_bytes);
  parts->buffers[1] = calloc((size_t)length + 1, format[0] == 'l' || format[0] == 'g' ? 8 : 4);
  parts->buffers[2] = calloc((size_t)text_bytes + 1, 1);
  array->length = length;
  array->null_count = -1; /* featgen counts them */
  array->n_buffers = is_text ? 3 : 2;
  array->n_children = is_list;
  array->buffers = (const void **)parts->buffers;
  array->children = &parts->child;
  array->private_data = parts;
  array->release = featgen_release_array;
  if (!parts->buffers[0] || !parts->buffers[1] || !parts->buffers[2]) return 1;
  memset(parts->buffers[0], 0xff, valid_bytes);
  return 0;
}

#ifdef __cplusplus
}
#endif

#endif /* FEATGEN_OPERATOR_H */
