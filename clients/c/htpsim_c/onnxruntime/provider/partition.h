/* A part of a model that runs on HTP. The device accounts for it, and the CPU computes it. */
#pragma once

#include "session.h"

/* Loads the partition that `fused` stands for, which is one of `count` that load together.
 * If `saved` is not NULL, it also makes the partition's node of a compiled model.
 */
OrtStatus *partition_load(struct session *session, const OrtGraph *graph, const OrtNode *fused,
                          size_t count, OrtNodeComputeInfo **loaded, OrtNode **saved);

void partition_release(OrtNodeComputeInfo *loaded);
