#include "ep_context.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "text.h"

#define SOURCE "htpsim"

/* After this come the sizes of the outline and the weights, in 64 bits each, and then those two. */
static const char FIRST_LINE[] = "htpsim partition, version 1. It is no QNN context binary.\n";

static const char *model_path(const OrtGraph *graph)
{
    const char *path;
    must(ort.Graph_GetModelPath(graph, &path));
    return path ? path : "";
}

/* A model that is loaded from memory has no path, so the program gives one in this option. */
static const char *compiled_model_path(const OrtGraph *graph, const struct options *options)
{
    const char *given = option(options, "ep.context_file_path");
    return *given ? given : model_path(graph);
}

static const char *file_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static struct bytes text_attribute(const OrtNode *node, const char *name)
{
    const OrtOpAttr *attribute = find_attribute(node, name, ORT_OP_ATTR_STRING);
    return attribute ? attribute_value(attribute, ORT_OP_ATTR_STRING)
                     : (struct bytes){.data = format("%s", "")};
}

static bool is_embedded(const OrtNode *node)
{
    const OrtOpAttr *attribute = find_attribute(node, "embed_mode", ORT_OP_ATTR_INT);
    int64_t mode = 1;
    size_t size;
    if (attribute)
        must(ort.ReadOpAttr(attribute, ORT_OP_ATTR_INT, &mode, sizeof mode, &size));
    return mode != 0;
}

char *binary_path(const OrtGraph *graph, const OrtNode *node, const struct options *options)
{
    if (is_embedded(node))
        return NULL;
    const char *model = compiled_model_path(graph, options);
    char *name = text_attribute(node, BINARY_ATTRIBUTE).data;
    bool leads_outside = *name == '/' || strstr(name, ".."); /* The real provider refuses these. */
    char *path = leads_outside ? format("%s", "")
                               : format("%.*s%s", (int)(file_name(model) - model), model, name);
    free(name);
    return path;
}

const OrtNode *saved_node(const OrtGraph *partition)
{
    struct nodes nodes = graph_nodes(partition);
    const OrtNode *node = nodes.items[0];
    char *source = text_attribute(node, "source").data;
    bool is_saved = strcmp(source, SOURCE) == 0;
    free(source);
    free(nodes.items);
    return is_saved ? node : NULL;
}

static OrtStatus *read_file(const char *path, struct bytes *contents)
{
    FILE *file = fopen(path, "rbe");
    if (!file)
        return ort_error("htpsim cannot read '%s': %s", path, strerror(errno));
    char piece[BUFSIZ];
    for (size_t size; (size = fread(piece, 1, sizeof piece, file));)
        append(contents, piece, size);
    fclose(file); /* An error in reading shows as a file that is cut off. */
    return NULL;
}

static bool unpack(const struct bytes *packed, struct source *source)
{
    uint64_t sizes[2];
    size_t head_bytes = strlen(FIRST_LINE) + sizeof sizes;
    if (packed->size < head_bytes || memcmp(packed->data, FIRST_LINE, strlen(FIRST_LINE)))
        return false;
    memcpy(sizes, packed->data + strlen(FIRST_LINE), sizeof sizes);
    size_t body_bytes = packed->size - head_bytes;
    if (sizes[0] > body_bytes || sizes[1] != body_bytes - sizes[0])
        return false;
    append(&source->outline, packed->data + head_bytes, sizes[0]);
    append(&source->weights, packed->data + head_bytes + sizes[0], sizes[1]);
    return true;
}

static struct bytes packed(const struct source *source)
{
    struct bytes out = {0};
    uint64_t sizes[] = {source->outline.size, source->weights.size};
    append(&out, FIRST_LINE, strlen(FIRST_LINE));
    append(&out, sizes, sizeof sizes);
    append(&out, source->outline.data, source->outline.size);
    append(&out, source->weights.data, source->weights.size);
    return out;
}

OrtStatus *read_saved(const OrtGraph *partition, const struct options *options,
                      struct source *source)
{
    const OrtNode *node = saved_node(partition);
    char *path = binary_path(partition, node, options);
    struct bytes contents = path ? (struct bytes){0} : text_attribute(node, BINARY_ATTRIBUTE);
    OrtStatus *status = path ? read_file(path, &contents) : NULL;
    if (!status && !unpack(&contents, source))
        status = ort_error("the partition that htpsim saved in '%s' is cut off, or is of another "
                           "version. Compile the model again.",
                           path ? path : model_path(partition));
    free(contents.data);
    free(path);
    return status;
}

/* Writes the file beside the compiled model, and puts its name in place of `contents`. */
static OrtStatus *move_to_file(const char *model, size_t number, struct bytes *contents)
{
    const char *dot = strrchr(file_name(model), '.');
    int stem_bytes = (int)(dot ? (size_t)(dot - model) : strlen(model));
    char *path = format("%.*s_" SOURCE "_%zu.bin", stem_bytes, model, number);
    FILE *file = fopen(path, "wbe");
    bool written = file && fwrite(contents->data, 1, contents->size, file) == contents->size;
    written = file && fclose(file) == 0 && written;
    OrtStatus *status =
        written ? NULL : ort_error("htpsim cannot write '%s': %s", path, strerror(errno));
    contents->size = 0;
    append_text(contents, "%s", file_name(path));
    free(path);
    return status;
}

/* Returns the names in a new array, and frees the list's. */
static const char **names_of(struct values values)
{
    const char **names = or_die(calloc(values.count + 1, sizeof *names));
    for (size_t index = 0; index < values.count; index++)
        names[index] = value_name(values.items[index]);
    free(values.items);
    return names;
}

static OrtStatus *make_node(const OrtNode *fused, const char *prefix, const struct bytes *binary,
                            int64_t embedded, int64_t spill_fill_bytes, OrtNode **node)
{
    if (binary->size > INT_MAX)
        return ort_error("a partition of 2 GiB cannot be embedded; set ep.context_embed_mode to 0");
    const char *node_name; /* By this, ONNX Runtime finds the node that the new one replaces. */
    must(ort.Node_GetName(fused, &node_name));
    char *name = format("%s%s", prefix, node_name);
    OrtOpAttr *attributes[5]; /* The node takes them over. */
    must(ort.CreateOpAttr("source", SOURCE, (int)strlen(SOURCE), ORT_OP_ATTR_STRING, attributes));
    must(ort.CreateOpAttr("embed_mode", &embedded, 1, ORT_OP_ATTR_INT, attributes + 1));
    must(ort.CreateOpAttr("max_size", &spill_fill_bytes, 1, ORT_OP_ATTR_INT, attributes + 2));
    must(ort.CreateOpAttr(BINARY_ATTRIBUTE, binary->data, (int)binary->size, ORT_OP_ATTR_STRING,
                          attributes + 3));
    must(ort.CreateOpAttr("partition_name", name, (int)strlen(name), ORT_OP_ATTR_STRING,
                          attributes + 4));
    struct values inputs = node_inputs(fused), outputs = node_outputs(fused);
    const char **input_names = names_of(inputs), **output_names = names_of(outputs);
    OrtStatus *status =
        ort.CreateNode("EPContext", "com.microsoft", node_name, input_names, inputs.count,
                       output_names, outputs.count, attributes,
                       sizeof attributes / sizeof *attributes, node);
    free(name);
    free(input_names);
    free(output_names);
    return status;
}

OrtStatus *save(const OrtGraph *partition, const OrtNode *fused, size_t number,
                const struct options *options, const struct source *source,
                int64_t spill_fill_bytes, OrtNode **saved)
{
    const char *model = compiled_model_path(partition, options);
    bool embedded = option_is_on(options, "ep.context_embed_mode") || !*model;
    const char *prefix = option(options, "ep.context_node_name_prefix");
    struct bytes binary = packed(source);
    OrtStatus *status = embedded ? NULL : move_to_file(model, number, &binary);
    if (!status)
        status = make_node(fused, prefix, &binary, embedded, spill_fill_bytes, saved);
    free(binary.data);
    return status;
}
