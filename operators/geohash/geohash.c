/* Geohash: the map cell in which each pair of latitude and longitude lies. */
#include <math.h>

#include "featgen_operator.h"

static void encode(double latitude, double longitude, int precision, char *text) {
  double point[2] = {longitude, latitude}, low[2] = {-180, -90}, high[2] = {180, 90};
  for (int at = 0; at < precision; at++) {
    int digit = 0;
    for (int bit = 5 * at; bit < 5 * at + 5; bit++) {
      int axis = bit % 2;
      double middle = (low[axis] + high[axis]) / 2;
      int is_above = point[axis] >= middle;
      (is_above ? low : high)[axis] = middle;
      digit = 2 * digit + is_above;
    }
    text[at] = "0123456789bcdefghjkmnpqrstuvwxyz"[digit];
  }
}

static int32_t create(const struct FeatgenFeature *feature, void **instance, uint8_t *readings,
                      char *error) {
  char *rest;
  long precision = strtol(featgen_key(feature, "precision", "6"), &rest, 10);
  if (*rest || precision < 1 || precision > 12) return featgen_fail(error, "precision is 1 to 12");
  if (feature->n_inputs != 2) return featgen_fail(error, "the inputs are latitude and longitude");
  /* As lists, one point, several points and a sequence of points all look alike. */
  readings[0] = readings[1] = FEATGEN_NUMBERS;
  *instance = (void *)(intptr_t)precision;
  return 0;
}

/* A number of one row's list, or NaN if there is none. */
static double number(const struct ArrowArray *lists, int64_t row, int32_t position) {
  const int32_t *starts = (const int32_t *)lists->buffers[1];
  int32_t at = starts[row] + position;
  if (at >= starts[row + 1] || featgen_is_null(lists->children[0], at)) return NAN;
  return ((const double *)lists->children[0]->buffers[1])[at];
}

static int32_t process(void *instance, const struct ArrowSchema *inputs_schema,
                       struct ArrowArray *inputs, struct ArrowSchema *schema,
                       struct ArrowArray *result, char *error) {
  (void)inputs_schema; /* The readings have settled the types. */
  int precision = (int)(intptr_t)instance;
  const struct ArrowArray *latitudes = inputs->children[0], *longitudes = inputs->children[1];
  const int32_t *starts = (const int32_t *)latitudes->buffers[1];
  int64_t rows = inputs->length, points = starts[rows], bytes = points * precision;
  if (bytes > INT32_MAX || featgen_new_column(schema, result, "+l", rows, 0) ||
      featgen_new_column(schema->children[0], result->children[0], "u", points, bytes)) {
    return featgen_fail(error, "too many points");
  }
  memcpy((void *)result->buffers[1], starts, (size_t)(rows + 1) * sizeof *starts);
  int32_t *text_starts = (int32_t *)result->children[0]->buffers[1];
  char *text = (char *)result->children[0]->buffers[2];

  for (int64_t row = 0; row < rows; row++) {
    for (int32_t at = starts[row]; at < starts[row + 1]; at++) {
      double latitude = number(latitudes, row, at - starts[row]);
      double longitude = number(longitudes, row, at - starts[row]);
      text_starts[at + 1] = text_starts[at];
      if (isnan(latitude) || isnan(longitude)) {
        featgen_set_null(result->children[0], at);
      } else if (fabs(latitude) > 90 || fabs(longitude) > 180) {
        return featgen_fail(error, "(%g, %g) is not on Earth", latitude, longitude);
      } else {
        encode(latitude, longitude, precision, text + text_starts[at]);
        text_starts[at + 1] += precision;
      }
    }
  }
  return 0;
}

const struct FeatgenLibrary *featgen_library(void) {
  static const struct FeatgenOperator operators[] = {{"Geohash", create, process, NULL}};
  static const struct FeatgenLibrary library = {FEATGEN_ABI_VERSION, 1, operators};
  return &library;
}
