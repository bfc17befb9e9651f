/* Sends a C program that asks ONNX Runtime for QNN to htpsim's provider.
 *
 * `htpsim run` preloads this library. Its `OrtGetApiBase` calls the real one, and replaces two of
 * the functions in ONNX Runtime's table by ones that pass on every request but those for QNN.
 */

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "ort.h"
#include "text.h"

#define QUALCOMMS_LIBRARY "libonnxruntime_providers_qnn"
#define OUR_LIBRARY "libhtpsim_provider.so"

enum position {
#define FUNCTION(table, position, result, name, ...) AT_##name = position,
#include "ort_functions.h"
#undef FUNCTION
};

/* The versions of ONNX Runtime that added the two functions. */
enum { FIRST_WITH_APPEND = 12, FIRST_WITH_REGISTER = 22 };

typedef const OrtApiBase *get_api_base(void);

/* ONNX Runtime calls `OrtGetApiBase` itself while it registers a provider. */
static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static const OrtApiBase *base;
static bool is_new_enough;
static bool registered_unasked; /* Under the name QNN_PROVIDER, for `append_provider`. */
static __typeof__(ort.SessionOptionsAppendExecutionProvider) real_append;
static __typeof__(ort.RegisterExecutionProviderLibrary) real_register;

/* The provider lies beside this library. */
static OrtStatus *register_ours(OrtEnv *env, const char *name)
{
    Dl_info self;
    dladdr(&lock, &self);
    int folder_bytes = (int)(basename(self.dli_fname) - self.dli_fname);
    char *path = format("%.*s" OUR_LIBRARY, folder_bytes, self.dli_fname);
    OrtStatus *status = real_register(env, name, path);
    free(path);
    return status;
}

static OrtStatus *register_library(OrtEnv *env, const char *name, const char *path)
{
    if (!name || !path || strncmp(basename(path), QUALCOMMS_LIBRARY, strlen(QUALCOMMS_LIBRARY)))
        return real_register(env, name, path);
    if (!is_new_enough)
        return ort_too_old(base);
    pthread_mutex_lock(&lock);
    bool is_done = registered_unasked && strcmp(name, QNN_PROVIDER) == 0;
    registered_unasked = registered_unasked && !is_done;
    OrtStatus *status = is_done ? NULL : register_ours(env, name);
    pthread_mutex_unlock(&lock);
    return status;
}

static const OrtEpDevice *qnn_device(const OrtEnv *env)
{
    const OrtEpDevice *const *devices;
    size_t count;
    must(ort.GetEpDevices(env, &devices, &count));
    for (size_t index = 0; index < count; index++)
        if (strcmp(ort.EpDevice_EpName(devices[index]), QNN_PROVIDER) == 0)
            return devices[index];
    return NULL;
}

/* Registers the provider unless it is there. `env` holds it, and so is never released. */
static OrtStatus *find_device(OrtEnv **env, const OrtEpDevice **device)
{
    static OrtEnv *kept;
    if (!kept)
        TRY(ort.CreateEnv(ORT_LOGGING_LEVEL_WARNING, "htpsim", &kept));
    if (!qnn_device(kept)) {
        TRY(register_ours(kept, QNN_PROVIDER));
        registered_unasked = true;
    }
    *env = kept;
    *device = qnn_device(kept);
    return *device ? NULL : ort_error("ONNX Runtime found no CPU for htpsim's provider to use");
}

static OrtStatus *append_provider(OrtSessionOptions *options, const char *name,
                                  const char *const *keys, const char *const *values, size_t count)
{
    if (!name || (strcmp(name, "QNN") && strcmp(name, QNN_PROVIDER)))
        return real_append(options, name, keys, values, count);
    if (!is_new_enough)
        return ort_too_old(base);
    OrtEnv *env = NULL;
    const OrtEpDevice *device = NULL;
    pthread_mutex_lock(&lock);
    OrtStatus *status = find_device(&env, &device);
    pthread_mutex_unlock(&lock);
    TRY(status);
    return ort.SessionOptionsAppendExecutionProvider_V2(options, env, &device, 1, keys, values,
                                                        count);
}

/* Exchanges `*function` with an entry of the table, whose unknown size rules out a copy. */
static void exchange(const OrtApi *table, enum position position, void *function)
{
    void **entry = (void **)table + position, *replacement;
    uintptr_t page_bytes = (uintptr_t)getpagesize();
    memcpy(&replacement, function, sizeof replacement);
    memcpy(function, entry, sizeof *entry);
    if (mprotect((void *)((uintptr_t)entry & -page_bytes), page_bytes, PROT_READ | PROT_WRITE) == 0)
        *entry = replacement;
    else
        fprintf(stderr, "htpsim: cannot redirect ONNX Runtime: %s\n", strerror(errno));
}

static void redirect(const OrtApiBase *real)
{
    base = real;
    is_new_enough = ort_load(base);
    real_append = append_provider;
    real_register = register_library;
    if (ort_minor_version(base) >= FIRST_WITH_APPEND)
        exchange(base->GetApi(1), AT_SessionOptionsAppendExecutionProvider, &real_append);
    if (ort_minor_version(base) >= FIRST_WITH_REGISTER)
        exchange(base->GetApi(1), AT_RegisterExecutionProviderLibrary, &real_register);
}

/* Returns the real function that the code at `caller` would have got, or NULL. */
static get_api_base *find_real(const void *caller)
{
    void *found = dlsym(RTLD_NEXT, "OrtGetApiBase");
    /* A library opened with RTLD_LOCAL has ONNX Runtime only among its own dependencies. */
    Dl_info binary;
    void *library = NULL;
    if (!found && dladdr(caller, &binary))
        library = dlopen(binary.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    if (library) {
        found = dlsym(library, "OrtGetApiBase");
        dlclose(library);
    }
    return (get_api_base *)found;
}

/* Only the first copy of ONNX Runtime in a process is redirected. audit.c calls this too. */
const OrtApiBase *redirect_once(const OrtApiBase *real)
{
    pthread_mutex_lock(&lock);
    if (real && !base)
        redirect(real);
    pthread_mutex_unlock(&lock);
    return real;
}

const OrtApiBase *OrtGetApiBase(void)
{
    get_api_base *get_real = find_real(__builtin_return_address(0));
    return get_real && get_real != OrtGetApiBase ? redirect_once(get_real()) : NULL;
}
