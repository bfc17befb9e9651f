/* Opens ONNX Runtime at run time, as the bindings of other languages do: `opens_library PATH`. */

#include <dlfcn.h>
#include <onnxruntime_c_api.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    const OrtApiBase *(*get_base)(void) = dlsym(dlopen(argv[argc - 1], RTLD_NOW), "OrtGetApiBase");
    const OrtApi *ort = get_base()->GetApi(22);
    OrtEnv *env;
    OrtSessionOptions *options;
    OrtSession *session = NULL;
    OrtStatus *status = ort->CreateEnv(ORT_LOGGING_LEVEL_FATAL, "opens_library", &env);
    status = status ?: ort->CreateSessionOptions(&options);
    status = status ?: ort->SessionOptionsAppendExecutionProvider(options, "QNN", NULL, NULL, 0);
    status = status ?: ort->CreateSession(env, "split.onnx", options, &session);
    puts(status ? ort->GetErrorMessage(status) : "loaded");
    ort->ReleaseSession(session);
    return 0;
}
