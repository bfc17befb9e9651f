#include "cpu_session.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "graph.h"
#include "text.h"

struct names {
    char **items;
    size_t count;
};

struct cpu_session {
    OrtSession *session;
    OrtMemoryInfo *plain_memory;
    struct names inputs, outputs;
    pid_t process;
};

static OrtAllocator *default_allocator(void)
{
    OrtAllocator *allocator;
    must(ort.GetAllocatorWithDefaultOptions(&allocator));
    return allocator;
}

static struct names names_of(const OrtSession *session,
                             __typeof__(ort.SessionGetInputCount) get_count,
                             __typeof__(ort.SessionGetInputName) get_name)
{
    struct names names;
    must(get_count(session, &names.count));
    names.items = or_die(calloc(names.count + 1, sizeof *names.items));
    for (size_t index = 0; index < names.count; index++)
        must(get_name(session, index, default_allocator(), &names.items[index]));
    return names;
}

static void free_names(struct names names)
{
    for (size_t index = 0; index < names.count; index++)
        must(ort.AllocatorFree(default_allocator(), names.items[index]));
    free(names.items);
}

static OrtStatus *create(const struct bytes *model, bool one_thread, OrtSession **session)
{
    if (model->size > INT_MAX) /* ONNX Runtime would take its size for a negative one. */
        return ort_error("htpsim cannot compute a partition of 2 GiB or more");
    OrtEnv *env; /* A process has only one, so this is the program's own. */
    TRY(ort.CreateEnv(ORT_LOGGING_LEVEL_WARNING, "htpsim", &env));
    OrtSessionOptions *options;
    must(ort.CreateSessionOptions(&options));
    must(ort.SetSessionLogSeverityLevel(options, ORT_LOGGING_LEVEL_FATAL));
    must(ort.SetIntraOpNumThreads(options, one_thread ? 1 : 0));
    /* Between runs, its threads would otherwise spin and slow the program's own. */
    must(ort.AddSessionConfigEntry(options, "session.force_spinning_stop", "1"));
    OrtStatus *status = ort.CreateSessionFromArray(env, model->data, model->size, options, session);
    ort.ReleaseSessionOptions(options);
    ort.ReleaseEnv(env);
    return status;
}

OrtStatus *cpu_session_open(const struct bytes *model, bool one_thread,
                            struct cpu_session **session)
{
    struct cpu_session new = {.process = getpid()};
    TRY(create(model, one_thread, &new.session));
    must(ort.CreateCpuMemoryInfo(OrtDeviceAllocator, OrtMemTypeDefault, &new.plain_memory));
    new.inputs = names_of(new.session, ort.SessionGetInputCount, ort.SessionGetInputName);
    new.outputs = names_of(new.session, ort.SessionGetOutputCount, ort.SessionGetOutputName);
    *session = or_die(malloc(sizeof new));
    **session = new;
    return NULL;
}

void cpu_session_close(struct cpu_session *session)
{
    /* A forked child lacks the session's threads, and would wait for them for ever. */
    if (!session || session->process != getpid())
        return;
    ort.ReleaseSession(session->session);
    ort.ReleaseMemoryInfo(session->plain_memory);
    free_names(session->inputs);
    free_names(session->outputs);
    free(session);
}

size_t cpu_session_input_count(const struct cpu_session *session)
{
    return session->inputs.count;
}

size_t cpu_session_output_count(const struct cpu_session *session)
{
    return session->outputs.count;
}

/* The session knows no shared memory, so it gets the same bytes under the label of plain memory. */
static OrtValue *as_plain_memory(const struct cpu_session *session, const OrtValue *tensor)
{
    struct tensor_type type = actual_type(tensor);
    const void *data;
    size_t size_bytes;
    OrtValue *view;
    must(ort.GetTensorData(tensor, &data));
    must(ort.GetTensorSizeInBytes(tensor, &size_bytes));
    must(ort.CreateTensorWithDataAsOrtValue(session->plain_memory, (void *)data, size_bytes,
                                            type.dims, type.rank, type.element, &view));
    free(type.dims);
    return view;
}

OrtStatus *cpu_session_run(const struct cpu_session *session, const OrtValue *const *inputs,
                           OrtValue **results)
{
    size_t count = session->inputs.count;
    OrtValue **views = or_die(calloc(count + 1, sizeof *views));
    for (size_t index = 0; index < count; index++)
        views[index] = as_plain_memory(session, inputs[index]);
    OrtStatus *status =
        ort.Run(session->session, NULL, (const char *const *)session->inputs.items,
                (const OrtValue *const *)views, count, (const char *const *)session->outputs.items,
                session->outputs.count, results);
    for (size_t index = 0; index < count; index++)
        ort.ReleaseValue(views[index]);
    free(views);
    return status;
}
