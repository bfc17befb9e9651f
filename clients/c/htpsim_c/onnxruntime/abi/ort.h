/* ONNX Runtime's functions, as members of `ort`. */
#pragma once

#include <ort_types.h>

#define QNN_PROVIDER "QNNExecutionProvider"

/* Returns from the calling function if `call` gives an error. */
#define TRY(call)                                                                                  \
    do {                                                                                           \
        OrtStatus *failure_ = (call);                                                              \
        if (failure_)                                                                              \
            return failure_;                                                                       \
    } while (0)

struct ort_functions {
#define FUNCTION(table, position, result, name, ...) result (*name)(__VA_ARGS__);
#include "ort_functions.h"
#undef FUNCTION
};

extern struct ort_functions ort;

/* Fills `ort`. If ONNX Runtime is too old for the provider, it fills only the functions that every
 * version has, such as `CreateStatus`, and returns false.
 */
bool ort_load(const OrtApiBase *base);

/* Returns the number after "1." in ONNX Runtime's version. */
long ort_minor_version(const OrtApiBase *base);

/* Returns the error that tells the program that its ONNX Runtime is too old. */
OrtStatus *ort_too_old(const OrtApiBase *base);

/* Returns an error of the provider's, with a formatted message. */
OrtStatus *ort_error(const char *pattern, ...) __attribute__((format(printf, 1, 2)));

/* Ends the program on an error. This is for getters that cannot fail on a valid object. */
void must(OrtStatus *status);
