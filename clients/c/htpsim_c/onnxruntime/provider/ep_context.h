/* EPContext nodes: those of Qualcomm's compiler, and those in which htpsim saves a partition.
 *
 * htpsim's have the source "htpsim", which Qualcomm's provider does not take. In place of a context
 * binary they hold a line that says so, and then the partition's outline and weights.
 */
#pragma once

#include "graph.h"
#include "options.h"

#define BINARY_ATTRIBUTE "ep_cache_context"

/* A partition as `outline_of_partition` writes it. */
struct source {
    struct bytes outline, weights;
};

/* Returns the file of a node's binary, for the caller to free, or NULL if it is embedded.
 * The path is empty if the node names a file outside the model's folder.
 */
char *binary_path(const OrtGraph *graph, const OrtNode *node, const struct options *options);

/* Returns the partition's node if that is one that htpsim saved, and else NULL. */
const OrtNode *saved_node(const OrtGraph *partition);

OrtStatus *read_saved(const OrtGraph *partition, const struct options *options,
                      struct source *source);

/* Makes the node that stands for `fused` in a compiled model, and writes its file if it has one.
 * `number` tells it from the model's other partitions.
 */
OrtStatus *save(const OrtGraph *partition, const OrtNode *fused, size_t number,
                const struct options *options, const struct source *source,
                int64_t spill_fill_bytes, OrtNode **saved);
