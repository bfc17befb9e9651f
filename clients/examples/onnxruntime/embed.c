/* Embeds a sentence with MiniLM on Qualcomm's NPU.
 *
 * Usage: embed MODEL, where MODEL is onnx/model.onnx of Xenova/all-MiniLM-L6-v2.
 * As it stands, every input and output is copied on each run. Built with -DSHARED, it keeps them in
 * memory that the NPU shares, and nothing is copied.
 */

#include <onnxruntime_c_api.h>
#include <stdio.h>

enum { LENGTH = 128, WIDTH = 384, INPUTS = 3 };

static const OrtApi *ort;

static void check(OrtStatus *status)
{
    if (status) {
        fprintf(stderr, "%s\n", ort->GetErrorMessage(status));
        exit(1);
    }
}

static OrtSession *open_session(const OrtEnv *env, const char *model)
{
    const char *keys[] = {"backend_type", "enable_htp_shared_memory_allocator"};
    const char *values[] = {"htp", "1"};
    OrtSessionOptions *options;
    OrtSession *session;
    check(ort->CreateSessionOptions(&options));
    check(ort->AddFreeDimensionOverrideByName(options, "batch_size", 1));
    check(ort->AddFreeDimensionOverrideByName(options, "sequence_length", LENGTH));
    check(ort->SessionOptionsAppendExecutionProvider(options, "QNN", keys, values, 2));
    check(ort->CreateSession(env, model, options, &session));
    ort->ReleaseSessionOptions(options);
    return session;
}

static OrtAllocator *open_allocator(const OrtSession *session)
{
    OrtMemoryInfo *memory;
    OrtAllocator *allocator;
#ifdef SHARED
    check(ort->CreateMemoryInfo("QnnHtpShared", OrtDeviceAllocator, 0, OrtMemTypeCPU, &memory));
#else
    check(ort->CreateCpuMemoryInfo(OrtDeviceAllocator, OrtMemTypeDefault, &memory));
#endif
    check(ort->CreateAllocator(session, memory, &allocator));
    ort->ReleaseMemoryInfo(memory);
    return allocator;
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return fputs("usage: embed MODEL\n", stderr), 2;
    ort = OrtGetApiBase()->GetApi(ORT_API_VERSION);
    OrtEnv *env;
    check(ort->CreateEnv(ORT_LOGGING_LEVEL_WARNING, "embed", &env));
    OrtSession *session = open_session(env, argv[1]);
    OrtAllocator *allocator = open_allocator(session);

    const char *input_names[INPUTS] = {"input_ids", "attention_mask", "token_type_ids"};
    const int64_t hello_world[INPUTS][LENGTH] = {{101, 7592, 2088, 102}, {1, 1, 1, 1}, {0}};
    const int64_t shape[] = {1, LENGTH, WIDTH};
    OrtValue *inputs[INPUTS], *output;
    for (int index = 0; index < INPUTS; index++) {
        void *data;
        check(ort->CreateTensorAsOrtValue(allocator, shape, 2, ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64,
                                          &inputs[index]));
        check(ort->GetTensorMutableData(inputs[index], &data));
        memcpy(data, hello_world[index], sizeof hello_world[index]);
    }
    check(ort->CreateTensorAsOrtValue(allocator, shape, 3, ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT,
                                      &output));

    const char *output_name = "last_hidden_state";
    const OrtValue *const *given = (const OrtValue *const *)inputs;
    for (int run = 0; run < 3; run++)
        check(ort->Run(session, NULL, input_names, given, INPUTS, &output_name, 1, &output));
    float *hidden;
    check(ort->GetTensorMutableData(output, (void **)&hidden));
    printf("%.4f %.4f %.4f %.4f\n", hidden[0], hidden[1], hidden[2], hidden[3]);

    ort->ReleaseValue(output);
    for (int index = 0; index < INPUTS; index++)
        ort->ReleaseValue(inputs[index]);
    ort->ReleaseAllocator(allocator);
    ort->ReleaseSession(session);
    ort->ReleaseEnv(env);
    return 0;
}
