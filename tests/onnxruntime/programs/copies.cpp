// Uses the C++ interface, whose functions are compiled into the program, from two callers.

#include <onnxruntime_cxx_api.h>

#include <memory>

static void negate(Ort::Session &session)
{
    const char *x = "x", *y = "y";
    const int64_t count = 4;
    Ort::AllocatorWithDefaultOptions allocator;
    auto input = Ort::Value::CreateTensor<float>(allocator, &count, 1);
    session.Run(Ort::RunOptions(), &x, &input, 1, &y, 1); // the run
}

int main()
{
    Ort::SessionOptions options;
    Ort::Env env;
    options.AppendExecutionProvider("QNN", {{"backend_type", "htp"}});
    auto session = std::make_unique<Ort::Session>(env, "neg.onnx", options); // the load
    negate(*session);
    negate(*session);
}
