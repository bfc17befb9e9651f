/* The allocator `QnnHtpShared`, which gives rpcmem. */
#pragma once

#include "ort.h"

enum { QUALCOMM_VENDOR_ID = 0x5143 };

/* Returns an allocator that lasts as long as the process, because tensors may outlive a session.
 *
 * A session that has not enabled it must not offer it, but ONNX Runtime 1.24 crashes if it gets no
 * allocator. So without `enabled` this returns one under another name, for which nobody asks.
 */
OrtAllocator *shared_allocator(bool enabled);

/* Tells whether the program says that a tensor is in shared memory, whether or not it really is. */
bool is_labelled_shared(const OrtValue *tensor);
