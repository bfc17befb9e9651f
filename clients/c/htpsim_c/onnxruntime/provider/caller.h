/* Finds the program's own line behind a call that ONNX Runtime makes to the provider. */
#pragma once

/* Returns the Python line or the C code that called ONNX Runtime, as `call_begin_at` takes it.
 * On one of ONNX Runtime's own threads there is none, and it returns a copy of `otherwise`.
 */
char *caller_site(const char *otherwise);
