/* A program that uses ONNX Runtime's QNN provider.
 *
 * It runs in the folder of the models, and checks what it gets itself. A comment that names a rule
 * announces a finding on its line.
 */

#include <onnxruntime_c_api.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#define SCENARIO(name) static void name(void)
#define REQUIRE(condition)                                                                         \
    ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), exit(1)))
#define OK(call) REQUIRE(!says(call, NULL))
#define FAILS(call, words) REQUIRE(says(call, words))
#define RUN(session, x, y) ort->Run(session, NULL, &X, (const OrtValue **)&(x), 1, &Y, 1, &(y))

static const OrtApi *ort;
static OrtEnv *env;
static OrtMemoryInfo *shared_memory, *plain_memory;
static const char *X = "x", *Y = "y";

/* Tells whether there was an error with these words. With no words, it prints any error. */
static bool says(OrtStatus *status, const char *words)
{
    bool found = status && (!words || strstr(ort->GetErrorMessage(status), words));
    if (status && (!words || !found))
        fprintf(stderr, "%s\n", ort->GetErrorMessage(status));
    ort->ReleaseStatus(status);
    return found;
}

static OrtSessionOptions *options_with(const char *key, const char *value)
{
    OrtSessionOptions *options;
    OK(ort->CreateSessionOptions(&options));
    OK(ort->SetIntraOpNumThreads(options, 1));
    OK(ort->SessionOptionsAppendExecutionProvider(options, "QNN", &key, &value, 1));
    return options;
}

static OrtSession *session_of(const char *model, const char *enables_allocator)
{
    OrtSessionOptions *options =
        options_with("enable_htp_shared_memory_allocator", enables_allocator);
    OrtSession *session;
    OK(ort->CreateSession(env, model, options, &session));
    ort->ReleaseSessionOptions(options);
    return session;
}

static OrtValue *tensor_at(const OrtMemoryInfo *memory, float *data, int64_t count)
{
    OrtValue *tensor;
    OK(ort->CreateTensorWithDataAsOrtValue(memory, data, (size_t)count * sizeof *data, &count, 1,
                                           ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, &tensor));
    return tensor;
}

/* A session of neg.onnx, with `x` and `y` at two offsets of one shared allocation. */
struct setup {
    OrtSession *session;
    OrtAllocator *allocator;
    float *data;
    OrtValue *x, *y;
};

static struct setup set_up(void)
{
    struct setup it = {.session = session_of("neg.onnx", "1")};
    OK(ort->CreateAllocator(it.session, shared_memory, &it.allocator));
    OK(ort->AllocatorAlloc(it.allocator, 16 * sizeof *it.data, (void **)&it.data));
    it.x = tensor_at(shared_memory, it.data, 4);
    it.y = tensor_at(shared_memory, it.data + 8, 4);
    return it;
}

static void tear_down(struct setup it)
{
    ort->ReleaseValue(it.x);
    ort->ReleaseValue(it.y);
    ort->ReleaseSession(it.session);
    OK(ort->AllocatorFree(it.allocator, it.data));
    ort->ReleaseAllocator(it.allocator);
}

static void *negate_often(void *unused)
{
    struct setup it = set_up();
    for (int run = 1; run <= 20; run++) {
        it.data[0] = (float)run;
        OK(RUN(it.session, it.x, it.y));
        REQUIRE(it.data[8] == (float)-run);
    }
    tear_down(it);
    return unused;
}

SCENARIO(threads_use_tensors_inside_their_allocations)
{
    pthread_t threads[3];
    for (int index = 0; index < 3; index++)
        pthread_create(&threads[index], NULL, negate_often, NULL);
    for (int index = 0; index < 3; index++)
        pthread_join(threads[index], NULL);
}

SCENARIO(the_allocator_must_be_enabled)
{
    OrtSession *session = session_of("neg.onnx", "0");
    OrtAllocator *allocator;
    FAILS(ort->CreateAllocator(session, shared_memory, &allocator), "allocator");
    ort->ReleaseSession(session);
}

SCENARIO(plain_memory_is_copied_or_refused)
{
    struct setup it = set_up();
    float data[4] = {3};
    OrtValue *plain = tensor_at(plain_memory, data, 4), *false_ = tensor_at(shared_memory, data, 4);
    OK(RUN(it.session, plain, it.y)); // hidden-copy
    REQUIRE(it.data[8] == -3);
    FAILS(RUN(it.session, false_, it.y), "lies in plain memory"); // no-fd
    ort->ReleaseValue(plain);
    ort->ReleaseValue(false_);
    tear_down(it);
}

SCENARIO(a_tensor_must_lie_in_live_memory)
{
    struct setup it = set_up();
    OrtValue *past_the_end = tensor_at(shared_memory, it.data + 14, 4);
    FAILS(RUN(it.session, past_the_end, it.y), "8 bytes past the end"); // out-of-bounds
    OK(RUN(it.session, it.x, it.y));
    OK(ort->AllocatorFree(it.allocator, it.data));
    FAILS(RUN(it.session, it.x, it.y), "use-after-free"); // use-after-free
    OK(ort->AllocatorFree(it.allocator, it.data));        // double-free
    ort->ReleaseValue(past_the_end);
    it.data = NULL;
    tear_down(it);
}

SCENARIO(registrations_are_found_by_address)
{
    OrtSessionOptions *options = options_with("htp_share_resource_optimization", "1");
    struct setup it = set_up();
    OrtValue *wide_x = tensor_at(shared_memory, it.data, 8);
    OrtValue *wide_y = tensor_at(shared_memory, it.data + 8, 8);
    for (int largest_first = 0; largest_first < 2; largest_first++) {
        OrtSession *narrow, *wide; /* They are in one context. */
        OK(ort->CreateSession(env, "neg.onnx", options, &narrow));
        OK(ort->CreateSession(env, "wide.onnx", options, &wide));
        if (largest_first)
            OK(RUN(wide, wide_x, wide_y));
        OK(RUN(narrow, it.x, it.y));
        if (!largest_first)
            FAILS(RUN(wide, wide_x, wide_y), "one registration for each address"); // out-of-bounds
        ort->ReleaseSession(narrow);
        ort->ReleaseSession(wide);
    }
    ort->ReleaseValue(wide_x);
    ort->ReleaseValue(wide_y);
    ort->ReleaseSessionOptions(options);
    tear_down(it);
}

SCENARIO(an_allocation_may_fail_or_leak)
{
    struct setup it = set_up();
    void *memory;
    FAILS(ort->AllocatorAlloc(it.allocator, 1ul << 40, &memory), "ION"); // address-space-exhausted
    OK(ort->AllocatorAlloc(it.allocator, 64, &memory));                  // leak
    tear_down(it);
}

SCENARIO(a_childs_clean_up_leaves_its_parent_alone)
{
    struct setup it = set_up();
    int status;
    if (fork() == 0) {
        ort->ReleaseSession(it.session); // wrong-process
        _exit(0);
    }
    REQUIRE(wait(&status) > 0 && status == 0);
    OK(RUN(it.session, it.x, it.y));
    tear_down(it);
}

SCENARIO(a_model_is_compiled_and_loaded_again)
{
    OrtSessionOptions *options = options_with("enable_htp_fp16_precision", "1");
    OrtSession *session;
    struct setup it = set_up();
    OK(ort->AddSessionConfigEntry(options, "ep.context_enable", "1"));
    unlink("neg_ctx.onnx");
    OK(ort->CreateSession(env, "neg.onnx", options, &session));
    ort->ReleaseSession(session);
    session = session_of("neg_ctx.onnx", "1");
    it.data[0] = 2049;
    OK(RUN(session, it.x, it.y));
    REQUIRE(it.data[8] == -2048); /* It still rounds to float16. */
    ort->ReleaseSession(session);
    ort->ReleaseSessionOptions(options);
    tear_down(it);
}

SCENARIO(binaries_load_or_say_why_not)
{
    OrtSessionOptions *options = options_with("backend_type", "htp");
    OrtSession *session;
    OK(ort->CreateSession(env, "embedded.onnx", options, &session)); // unsupported-call
    ort->ReleaseSession(session);
    FAILS(ort->CreateSession(env, "newer.onnx", options, &session), "14001"); // target-mismatch
    FAILS(ort->CreateSession(env, "no_binary.onnx", options, &session), "absent"); // bad-argument
    ort->ReleaseSessionOptions(options);
}

SCENARIO(the_plugin_may_be_registered)
{
    const char *path = "/no/such/folder/libonnxruntime_providers_qnn.so";
    const char *key = "vtcm_mb", *value = "64";
    const OrtEpDevice *const *devices;
    size_t count;
    OrtSessionOptions *options;
    OrtSession *session;
    OK(ort->RegisterExecutionProviderLibrary(env, "QNNExecutionProvider", path));
    OK(ort->RegisterExecutionProviderLibrary(env, "own_name", path));
    FAILS(ort->RegisterExecutionProviderLibrary(env, "other", "/no/libother.so"), "libother.so");
    OK(ort->GetEpDevices(env, &devices, &count));
    while (strcmp(ort->EpDevice_EpName(*devices), "own_name"))
        devices++;
    OK(ort->CreateSessionOptions(&options));
    FAILS(ort->SessionOptionsAppendExecutionProvider(options, "Other", NULL, NULL, 0), "Other");
    OK(ort->SessionOptionsAppendExecutionProvider_V2(options, env, devices, 1, &key, &value, 1));
    FAILS(ort->CreateSession(env, "neg.onnx", options, &session), "5005"); // target-mismatch
    ort->ReleaseSessionOptions(options);
    OK(ort->UnregisterExecutionProviderLibrary(env, "own_name"));
}

int main(void)
{
    ort = OrtGetApiBase()->GetApi(ORT_API_VERSION);
    OK(ort->CreateEnv(ORT_LOGGING_LEVEL_FATAL, "scenarios", &env));
    OK(ort->CreateMemoryInfo("QnnHtpShared", OrtDeviceAllocator, 0, OrtMemTypeCPU, &shared_memory));
    OK(ort->CreateCpuMemoryInfo(OrtDeviceAllocator, OrtMemTypeDefault, &plain_memory));
    the_allocator_must_be_enabled();
    threads_use_tensors_inside_their_allocations();
    plain_memory_is_copied_or_refused();
    a_tensor_must_lie_in_live_memory();
    registrations_are_found_by_address();
    an_allocation_may_fail_or_leak();
    a_childs_clean_up_leaves_its_parent_alone();
    a_model_is_compiled_and_loaded_again();
    binaries_load_or_say_why_not();
    the_plugin_may_be_registered();
    ort->ReleaseMemoryInfo(shared_memory);
    ort->ReleaseMemoryInfo(plain_memory);
    ort->ReleaseEnv(env);
    return 0;
}
