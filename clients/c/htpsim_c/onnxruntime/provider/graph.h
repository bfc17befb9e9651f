/* Reads the parts of one of ONNX Runtime's graphs. The caller frees each list's `items`. */
#pragma once

#include "ort.h"
#include "protobuf.h"

/* An optional input or output that a node leaves out is NULL. */
struct values {
    const OrtValueInfo **items;
    size_t count;
};

struct nodes {
    const OrtNode **items;
    size_t count;
};

struct tensor_type {
    ONNXTensorElementDataType element;
    bool has_shape;
    size_t rank;
    int64_t *dims; /* An unknown size is negative. The caller frees the array. */
};

struct nodes graph_nodes(const OrtGraph *graph); /* In running order. */
struct values graph_inputs(const OrtGraph *graph);
struct values graph_outputs(const OrtGraph *graph);
struct values graph_initializers(const OrtGraph *graph);
struct values node_inputs(const OrtNode *node);
struct values node_outputs(const OrtNode *node);
struct values node_implicit_inputs(const OrtNode *node); /* What its subgraphs read. */

const char *value_name(const OrtValueInfo *value);
bool is_constant(const OrtValueInfo *value);

/* The element is undefined if the value is no tensor, or if its type is not known. */
struct tensor_type declared_type(const OrtValueInfo *value);
struct tensor_type actual_type(const OrtValue *tensor);

/* Returns the size of an attribute's value, without copying it. */
size_t attribute_size(const OrtOpAttr *attribute, OrtOpAttrType type);

/* Returns an attribute's value, followed by a zero byte that `size` does not count. */
struct bytes attribute_value(const OrtOpAttr *attribute, OrtOpAttrType type);

/* Returns a node's attribute if it has one of this name and type, and else NULL. */
const OrtOpAttr *find_attribute(const OrtNode *node, const char *name, OrtOpAttrType type);
