#include "ort.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "text.h"

/* The first version had about 100 functions, and the last of them that htpsim calls is this one. */
enum { LAST_IN_EVERY_VERSION = 100 };

struct ort_functions ort;

static void load_table(const char *wanted, const void *functions, size_t last_position)
{
#define FUNCTION(table, position, result, name, ...)                                               \
    if (strcmp(#table, wanted) == 0 && position < last_position + 1)                               \
        memcpy(&ort.name, (void *const *)functions + position, sizeof ort.name);
#include "ort_functions.h"
#undef FUNCTION
}

long ort_minor_version(const OrtApiBase *base)
{
    const char *dot = strchr(base->GetVersionString(), '.');
    return dot ? strtol(dot + 1, NULL, 10) : 0;
}

bool ort_load(const OrtApiBase *base)
{
    /* Asking for a version that it lacks would make ONNX Runtime print an error of its own. */
    if (ort_minor_version(base) < ORT_API_VERSION) {
        load_table("OrtApi", base->GetApi(1), LAST_IN_EVERY_VERSION);
        return false;
    }
    load_table("OrtApi", base->GetApi(ORT_API_VERSION), UINT16_MAX);
    load_table("OrtEpApi", ort.GetEpApi(), UINT16_MAX);
    load_table("OrtModelEditorApi", ort.GetModelEditorApi(), UINT16_MAX);
    return true;
}

OrtStatus *ort_too_old(const OrtApiBase *base)
{
    return ort_error("htpsim's " QNN_PROVIDER " needs ONNX Runtime 1.%d or later, and this program "
                     "has %s. Upgrade it to run under `htpsim run`.",
                     ORT_API_VERSION, base->GetVersionString());
}

OrtStatus *ort_error(const char *pattern, ...)
{
    char *message;
    va_list values;
    va_start(values, pattern);
    int length = vasprintf(&message, pattern, values);
    va_end(values);
    OrtStatus *status = ort.CreateStatus(ORT_EP_FAIL, or_die(length < 0 ? NULL : message));
    free(message);
    return status;
}

void must(OrtStatus *status)
{
    if (status) {
        fprintf(stderr, "htpsim: ONNX Runtime failed unexpectedly; please report this: %s\n",
                ort.GetErrorMessage(status));
        abort();
    }
}
