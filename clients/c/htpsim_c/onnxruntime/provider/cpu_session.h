/* Computes a partition's results, in a session of its own on the program's CPU provider. */
#pragma once

#include "ort.h"
#include "protobuf.h"

struct cpu_session;

/* Loads an ONNX model. With `one_thread`, the session starts no threads. */
OrtStatus *cpu_session_open(const struct bytes *model, bool one_thread,
                            struct cpu_session **session);
void cpu_session_close(struct cpu_session *session);

size_t cpu_session_input_count(const struct cpu_session *session);
size_t cpu_session_output_count(const struct cpu_session *session);

/* Fills `results` with a new tensor for each of the model's outputs, for the caller to release. */
OrtStatus *cpu_session_run(const struct cpu_session *session, const OrtValue *const *inputs,
                           OrtValue **results);
