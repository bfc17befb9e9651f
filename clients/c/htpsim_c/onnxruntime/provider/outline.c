#include "outline.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "ep_context.h"
#include "text.h"

/* The numbers of the fields in onnx.proto. */
enum { MODEL_IR_VERSION = 1, MODEL_GRAPH = 7, MODEL_OPSET = 8, MODEL_METADATA = 14 };
enum { OPSET_DOMAIN = 1, OPSET_VERSION = 2, ENTRY_KEY = 1, ENTRY_VALUE = 2 };
enum { GRAPH_NODE = 1, GRAPH_NAME, GRAPH_INITIALIZER = 5 };
enum { GRAPH_INPUT = 11, GRAPH_OUTPUT, GRAPH_VALUE_INFO };
enum { NODE_INPUT = 1, NODE_OUTPUT, NODE_NAME, NODE_OP, NODE_ATTRIBUTE, NODE_DOC, NODE_DOMAIN };
enum { VALUE_NAME = 1, VALUE_TYPE, TYPE_TENSOR = 1, TYPE_ELEMENT = 1, TYPE_SHAPE };
enum { SHAPE_DIM = 1, DIM_VALUE = 1 };
enum { TENSOR_DIMS = 1, TENSOR_ELEMENT, TENSOR_NAME = 8, TENSOR_RAW_DATA };
enum { TENSOR_EXTERNAL_DATA = 13, TENSOR_LOCATION, LOCATION_EXTERNAL = 1 };
enum { ATTRIBUTE_NAME = 1, ATTRIBUTE_F, ATTRIBUTE_I, ATTRIBUTE_S, ATTRIBUTE_T, ATTRIBUTE_G };
enum { ATTRIBUTE_FLOATS = 7, ATTRIBUTE_INTS, ATTRIBUTE_STRINGS };
enum { ATTRIBUTE_DOC = 13, ATTRIBUTE_TYPE = 20 };

/* The planner reads the values of constants that are no larger, such as shapes and scales. */
enum { MOST_ELEMENTS_SENT = 256 };
enum { FIRST_IR_WITH_PLAIN_WEIGHTS = 4 }; /* Before it, each weight had to be an input too. */

#define COMPATIBILITY_KEY "ep_compatibility_info." QNN_PROVIDER

struct writer {
    const OrtGraph *graph;
    const struct options *options;
    struct bytes *out;
    struct bytes *weights; /* NULL if they are not wanted. */
};

static void put_entry(struct bytes *out, unsigned field, const char *key, const char *value)
{
    size_t entry = begin_message(out, field);
    put_string(out, ENTRY_KEY, key);
    put_string(out, ENTRY_VALUE, value);
    end_message(out, entry);
}

static void put_value_info(struct bytes *out, unsigned field, const OrtValueInfo *value)
{
    struct tensor_type type = declared_type(value);
    size_t info = begin_message(out, field);
    put_string(out, VALUE_NAME, value_name(value));
    size_t any_type = begin_message(out, VALUE_TYPE), tensor = begin_message(out, TYPE_TENSOR);
    put_number(out, TYPE_ELEMENT, type.element);
    if (type.has_shape) {
        size_t shape = begin_message(out, TYPE_SHAPE);
        for (size_t axis = 0; axis < type.rank; axis++) {
            size_t dim = begin_message(out, SHAPE_DIM);
            if (type.dims[axis] >= 0)
                put_number(out, DIM_VALUE, type.dims[axis]);
            end_message(out, dim);
        }
        end_message(out, shape);
    }
    end_message(out, tensor);
    end_message(out, any_type);
    end_message(out, info);
    free(type.dims);
}

/* Writes the type of each value that is no constant, and frees the list. */
static void put_value_infos(struct bytes *out, unsigned field, struct values values)
{
    for (size_t index = 0; index < values.count; index++)
        if (values.items[index] && !is_constant(values.items[index]))
            put_value_info(out, field, values.items[index]);
    free(values.items);
}

static void put_tensor_head(struct bytes *out, const char *name, const struct tensor_type *type)
{
    put_string(out, TENSOR_NAME, name);
    put_number(out, TENSOR_ELEMENT, type->element);
    for (size_t axis = 0; axis < type->rank; axis++)
        put_number(out, TENSOR_DIMS, type->dims[axis]);
}

/* Writes a tensor with its data, and returns the size of that, with which `out` now ends. */
static size_t put_tensor(struct bytes *out, unsigned field, const char *name, const OrtValue *value)
{
    struct tensor_type type = actual_type(value);
    const void *data = NULL;
    size_t size_bytes = 0, tensor = begin_message(out, field);
    put_tensor_head(out, name, &type);
    if (type.element != ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING) { /* HTP takes no strings. */
        must(ort.GetTensorSizeInBytes(value, &size_bytes));
        must(ort.GetTensorData(value, &data));
        put_bytes(out, TENSOR_RAW_DATA, data, size_bytes);
    }
    end_message(out, tensor);
    free(type.dims);
    return size_bytes;
}

/* A quick hash, by which the device tells whether two sessions have a weight in common. */
static uint64_t checksum(const char *data, size_t size_bytes)
{
    uint64_t hash = size_bytes;
    for (size_t done = 0; done < size_bytes; done += sizeof hash) {
        uint64_t word = 0, left = size_bytes - done;
        memcpy(&word, data + done, left < sizeof word ? left : sizeof word);
        hash = (hash ^ word) * 0x9e3779b97f4a7c15;
        hash ^= hash >> 32;
    }
    return hash;
}

static bool is_small(const struct tensor_type *type)
{
    double elements = 1;
    for (size_t axis = 0; axis < type->rank; axis++)
        elements *= (double)type->dims[axis];
    return elements <= MOST_ELEMENTS_SENT;
}

static void put_large_weight(struct writer *writer, const char *name,
                             const struct tensor_type *type, const OrtValue *data)
{
    struct bytes *out = writer->out, *weights = writer->weights;
    size_t tensor = begin_message(out, GRAPH_INITIALIZER);
    put_tensor_head(out, name, type);
    put_number(out, TENSOR_LOCATION, LOCATION_EXTERNAL);
    if (weights) {
        size_t graph = begin_message(weights, MODEL_GRAPH);
        size_t size_bytes = put_tensor(weights, GRAPH_INITIALIZER, name, data);
        end_message(weights, graph);
        const char *start = weights->data + weights->size - size_bytes;
        char *sum = format("%" PRIx64, checksum(start, size_bytes));
        put_entry(out, TENSOR_EXTERNAL_DATA, "checksum", sum);
        free(sum);
    }
    end_message(out, tensor);
}

static OrtStatus *put_weight(struct writer *writer, const OrtValueInfo *value)
{
    struct tensor_type type = declared_type(value);
    const OrtValue *data = NULL;
    OrtStatus *status = NULL;
    if (is_small(&type) || writer->weights) /* This may read a file of external data. */
        status = ort.ValueInfo_GetInitializerValue(value, &data);
    if (!status && is_small(&type))
        put_tensor(writer->out, GRAPH_INITIALIZER, value_name(value), data);
    else if (!status)
        put_large_weight(writer, value_name(value), &type, data);
    free(type.dims);
    return status;
}

static OrtStatus *put_weights(struct writer *writer)
{
    struct values values = graph_initializers(writer->graph);
    OrtStatus *status = NULL;
    for (size_t index = 0; !status && index < values.count; index++) {
        if (is_constant(values.items[index]))
            status = put_weight(writer, values.items[index]);
        else /* A run may give it another value. */
            put_value_info(writer->out, GRAPH_VALUE_INFO, values.items[index]);
    }
    free(values.items);
    return status;
}

static void put_plain_attribute(struct bytes *out, const OrtOpAttr *attribute, OrtOpAttrType type)
{
    struct bytes value = attribute_value(attribute, type);
    if (type == ORT_OP_ATTR_STRING)
        put_bytes(out, ATTRIBUTE_S, value.data, value.size);
    for (size_t at = 0; type != ORT_OP_ATTR_STRING && at < value.size;) {
        const void *element = value.data + at;
        if (type == ORT_OP_ATTR_STRINGS) {
            put_string(out, ATTRIBUTE_STRINGS, element);
            at += strlen(element) + 1;
        } else if (type == ORT_OP_ATTR_INT || type == ORT_OP_ATTR_INTS) {
            unsigned field = type == ORT_OP_ATTR_INT ? ATTRIBUTE_I : ATTRIBUTE_INTS;
            put_number(out, field, *(const int64_t *)element);
            at += sizeof(int64_t);
        } else {
            unsigned field = type == ORT_OP_ATTR_FLOAT ? ATTRIBUTE_F : ATTRIBUTE_FLOATS;
            put_float(out, field, *(const float *)element);
            at += sizeof(float);
        }
    }
    free(value.data);
}

/* A file that is missing gets no size, and the device reports that. */
static void put_binary(struct writer *writer, const OrtNode *node, const OrtOpAttr *attribute)
{
    char *path = binary_path(writer->graph, node, writer->options);
    struct stat file;
    if (!path) {
        size_t size_bytes = attribute_size(attribute, ORT_OP_ATTR_STRING);
        put_number(writer->out, ATTRIBUTE_I, (int64_t)size_bytes);
        return;
    }
    put_plain_attribute(writer->out, attribute, ORT_OP_ATTR_STRING);
    if (stat(path, &file) == 0 && S_ISREG(file.st_mode)) {
        char *identity = format("%ju:%ju", (uintmax_t)file.st_dev, (uintmax_t)file.st_ino);
        put_number(writer->out, ATTRIBUTE_I, file.st_size);
        put_string(writer->out, ATTRIBUTE_DOC, identity);
        free(identity);
    }
    free(path);
}

static OrtStatus *put_attribute(struct writer *writer, const OrtNode *node,
                                const OrtOpAttr *attribute)
{
    static const int64_t onnx_types[] = {
        [ORT_OP_ATTR_FLOAT] = 1,  [ORT_OP_ATTR_INT] = 2,   [ORT_OP_ATTR_STRING] = 3,
        [ORT_OP_ATTR_TENSOR] = 4, [ORT_OP_ATTR_GRAPH] = 5, [ORT_OP_ATTR_FLOATS] = 6,
        [ORT_OP_ATTR_INTS] = 7,   [ORT_OP_ATTR_STRINGS] = 8,
    };
    struct bytes *out = writer->out;
    const char *name;
    OrtOpAttrType type = ORT_OP_ATTR_UNDEFINED;
    must(ort.OpAttr_GetName(attribute, &name));
    OrtStatus *unknown_type = ort.OpAttr_GetType(attribute, &type);
    if (unknown_type)
        ort.ReleaseStatus(unknown_type);
    if (type > ORT_OP_ATTR_TENSOR)
        type = ORT_OP_ATTR_UNDEFINED;

    size_t start = begin_message(out, NODE_ATTRIBUTE);
    put_string(out, ATTRIBUTE_NAME, name);
    put_number(out, ATTRIBUTE_TYPE, onnx_types[type]);
    if (type == ORT_OP_ATTR_TENSOR) {
        OrtValue *tensor;
        TRY(ort.OpAttr_GetTensorAttributeAsOrtValue(attribute, &tensor));
        put_tensor(out, ATTRIBUTE_T, "", tensor);
        ort.ReleaseValue(tensor);
    } else if (type == ORT_OP_ATTR_STRING && strcmp(name, BINARY_ATTRIBUTE) == 0) {
        put_binary(writer, node, attribute);
    } else if (type != ORT_OP_ATTR_GRAPH && type != ORT_OP_ATTR_UNDEFINED) {
        put_plain_attribute(out, attribute, type);
    }
    end_message(out, start);
    return NULL;
}

static OrtStatus *put_attributes(struct writer *writer, const OrtNode *node)
{
    size_t count;
    must(ort.Node_GetNumAttributes(node, &count));
    const OrtOpAttr **attributes = or_die(calloc(count + 1, sizeof *attributes));
    OrtStatus *status = count ? ort.Node_GetAttributes(node, attributes, count) : NULL;
    for (size_t index = 0; !status && index < count; index++)
        status = put_attribute(writer, node, attributes[index]);
    free(attributes);
    return status;
}

/* Writes the name of each value, and frees the list. */
static void put_names(struct bytes *out, unsigned field, struct values values)
{
    for (size_t index = 0; index < values.count; index++)
        put_string(out, field, value_name(values.items[index]));
    free(values.items);
}

static OrtStatus *put_node(struct writer *writer, const OrtNode *node)
{
    struct bytes *out = writer->out;
    const char *name, *op, *domain, *provider;
    must(ort.Node_GetName(node, &name));
    must(ort.Node_GetOperatorType(node, &op));
    must(ort.Node_GetDomain(node, &domain));
    must(ort.Node_GetEpName(node, &provider));
    size_t start = begin_message(out, GRAPH_NODE);
    put_string(out, NODE_NAME, name);
    put_string(out, NODE_OP, op);
    put_string(out, NODE_DOMAIN, domain);
    put_string(out, NODE_DOC, provider ? provider : "");
    put_names(out, NODE_INPUT, node_inputs(node));
    put_names(out, NODE_INPUT, node_implicit_inputs(node)); /* Subgraphs are left out. */
    put_names(out, NODE_OUTPUT, node_outputs(node));
    TRY(put_attributes(writer, node));
    end_message(out, start);
    put_value_infos(out, GRAPH_VALUE_INFO, node_outputs(node));
    return NULL;
}

static void put_versions(struct bytes *out, const OrtGraph *graph)
{
    int64_t ir_version;
    size_t count;
    must(ort.Graph_GetOnnxIRVersion(graph, &ir_version));
    put_number(out, MODEL_IR_VERSION,
               ir_version < FIRST_IR_WITH_PLAIN_WEIGHTS ? FIRST_IR_WITH_PLAIN_WEIGHTS : ir_version);
    must(ort.Graph_GetNumOperatorSets(graph, &count));
    const char **domains = or_die(calloc(count + 1, sizeof *domains));
    int64_t *versions = or_die(calloc(count + 1, sizeof *versions));
    must(ort.Graph_GetOperatorSets(graph, domains, versions, count));
    for (size_t index = 0; index < count; index++) {
        size_t opset = begin_message(out, MODEL_OPSET);
        put_string(out, OPSET_DOMAIN, domains[index]);
        put_number(out, OPSET_VERSION, versions[index]);
        end_message(out, opset);
    }
    free(versions);
    free(domains);
}

/* Writes the model, and frees both lists. */
static OrtStatus *put_model(struct writer *writer, struct values inputs, struct values outputs)
{
    struct bytes *out = writer->out;
    put_versions(out, writer->graph);
    size_t graph = begin_message(out, MODEL_GRAPH);
    put_string(out, GRAPH_NAME, "outline");
    put_value_infos(out, GRAPH_INPUT, inputs);
    put_value_infos(out, GRAPH_OUTPUT, outputs);
    OrtStatus *status = put_weights(writer);
    struct nodes nodes = graph_nodes(writer->graph);
    for (size_t index = 0; !status && index < nodes.count; index++)
        status = put_node(writer, nodes.items[index]);
    free(nodes.items);
    end_message(out, graph);
    return status;
}

/* An EPContext model names the chip that it was compiled for in this entry. */
static void put_compatibility(struct bytes *out, const OrtGraph *graph)
{
    OrtModelMetadata *metadata;
    OrtAllocator *allocator;
    char *value;
    must(ort.GetAllocatorWithDefaultOptions(&allocator));
    must(ort.Graph_GetModelMetadata(graph, &metadata));
    must(ort.ModelMetadataLookupCustomMetadataMap(metadata, allocator, COMPATIBILITY_KEY, &value));
    if (value) {
        put_entry(out, MODEL_METADATA, COMPATIBILITY_KEY, value);
        must(ort.AllocatorFree(allocator, value));
    }
    ort.ReleaseModelMetadata(metadata);
}

OrtStatus *outline_of_model(const OrtGraph *graph, const struct options *options,
                            struct bytes *outline)
{
    put_compatibility(outline, graph);
    struct writer writer = {graph, options, outline, NULL};
    return put_model(&writer, graph_inputs(graph), graph_outputs(graph));
}

/* Refuses, before any is copied, weights that are too large for one message of Protocol Buffers. */
static OrtStatus *require_weights_fit(const OrtGraph *graph)
{
    struct values values = graph_initializers(graph);
    OrtStatus *status = NULL;
    size_t total_bytes = 0;
    for (size_t index = 0; !status && index < values.count; index++) {
        const OrtValue *data = NULL;
        size_t size_bytes = 0;
        status = ort.ValueInfo_GetInitializerValue(values.items[index], &data);
        if (!status)
            status = ort.GetTensorSizeInBytes(data, &size_bytes);
        total_bytes += size_bytes;
    }
    free(values.items);
    if (status || total_bytes <= INT32_MAX)
        return status;
    return ort_error("a partition has %zu bytes of weights, and htpsim can compute only one with "
                     "less than 2 GiB. Split the model, or check it with `htpsim check`.",
                     total_bytes);
}

OrtStatus *outline_of_partition(const OrtGraph *graph, const OrtNode *fused,
                                const struct options *options, struct bytes *outline,
                                struct bytes *weights)
{
    TRY(require_weights_fit(graph));
    /* The provider's options go with it, so that a saved partition keeps its target. */
    for (const struct option *each = options->items; each->key; each++)
        if (!strchr(each->key, '.'))
            put_entry(outline, MODEL_METADATA, each->key, each->value);
    struct writer writer = {graph, options, outline, weights};
    return put_model(&writer, node_inputs(fused), node_outputs(fused));
}
