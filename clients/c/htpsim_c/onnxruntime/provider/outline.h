/* Writes a graph as an outline: an ONNX model that leaves out its large weights and binaries.
 *
 * That is all the device needs to plan it. A large weight is marked as external data. A context
 * binary's size is in the field `i` of `ep_cache_context`, and its file's identity in `doc_string`.
 * A node's `doc_string` names the provider that has taken it already, if any has.
 */
#pragma once

#include "graph.h"
#include "options.h"

/* Writes a whole model's graph. */
OrtStatus *outline_of_model(const OrtGraph *graph, const struct options *options,
                            struct bytes *outline);

/* Writes a partition, with the inputs and outputs of the `fused` node that stands for it.
 *
 * `weights` gets a model that has only the large weights. Parsers merge messages that follow each
 * other, so appending it to a model gives that model those weights.
 */
OrtStatus *outline_of_partition(const OrtGraph *graph, const OrtNode *fused,
                                const struct options *options, struct bytes *outline,
                                struct bytes *weights);
