#include "graph.h"

#include <stdlib.h>

#include "text.h"

/* ONNX Runtime gives every list in two steps: its length, and then its items. */
#define RETURN_LIST(type, owner, get_count, get_items)                                             \
    type list = {0};                                                                               \
    must(ort.get_count(owner, &list.count));                                                       \
    list.items = or_die(calloc(list.count + 1, sizeof *list.items));                               \
    if (list.count)                                                                                \
        must(ort.get_items(owner, list.items, list.count));                                        \
    return list

struct nodes graph_nodes(const OrtGraph *graph)
{
    RETURN_LIST(struct nodes, graph, Graph_GetNumNodes, Graph_GetNodes);
}

struct values graph_inputs(const OrtGraph *graph)
{
    RETURN_LIST(struct values, graph, Graph_GetNumInputs, Graph_GetInputs);
}

struct values graph_outputs(const OrtGraph *graph)
{
    RETURN_LIST(struct values, graph, Graph_GetNumOutputs, Graph_GetOutputs);
}

struct values graph_initializers(const OrtGraph *graph)
{
    RETURN_LIST(struct values, graph, Graph_GetNumInitializers, Graph_GetInitializers);
}

struct values node_inputs(const OrtNode *node)
{
    RETURN_LIST(struct values, node, Node_GetNumInputs, Node_GetInputs);
}

struct values node_outputs(const OrtNode *node)
{
    RETURN_LIST(struct values, node, Node_GetNumOutputs, Node_GetOutputs);
}

struct values node_implicit_inputs(const OrtNode *node)
{
    RETURN_LIST(struct values, node, Node_GetNumImplicitInputs, Node_GetImplicitInputs);
}

const char *value_name(const OrtValueInfo *value)
{
    const char *name = "";
    if (value)
        must(ort.GetValueInfoName(value, &name));
    return name;
}

bool is_constant(const OrtValueInfo *value)
{
    bool constant;
    must(ort.ValueInfo_IsConstantInitializer(value, &constant));
    return constant;
}

/* Discards an error that only says that something is absent, and tells whether there was none. */
static bool is_present(OrtStatus *status)
{
    if (status)
        ort.ReleaseStatus(status);
    return !status;
}

static struct tensor_type type_from(const OrtTensorTypeAndShapeInfo *info)
{
    struct tensor_type type = {.has_shape = ort.TensorTypeAndShape_HasShape(info)};
    must(ort.GetTensorElementType(info, &type.element));
    must(ort.GetDimensionsCount(info, &type.rank));
    type.dims = or_die(calloc(type.rank + 1, sizeof *type.dims));
    must(ort.GetDimensions(info, type.dims, type.rank));
    return type;
}

struct tensor_type declared_type(const OrtValueInfo *value)
{
    const OrtTypeInfo *any_type = NULL;
    const OrtTensorTypeAndShapeInfo *info = NULL;
    if (is_present(ort.GetValueInfoTypeInfo(value, &any_type)) && any_type)
        must(ort.CastTypeInfoToTensorInfo(any_type, &info));
    return info ? type_from(info) : (struct tensor_type){0};
}

struct tensor_type actual_type(const OrtValue *tensor)
{
    OrtTensorTypeAndShapeInfo *info;
    must(ort.GetTensorTypeAndShape(tensor, &info));
    struct tensor_type type = type_from(info);
    ort.ReleaseTensorTypeAndShapeInfo(info);
    return type;
}

size_t attribute_size(const OrtOpAttr *attribute, OrtOpAttrType type)
{
    size_t size = 0;
    is_present(ort.ReadOpAttr(attribute, type, NULL, 0, &size)); /* It fails, with the size. */
    return size;
}

struct bytes attribute_value(const OrtOpAttr *attribute, OrtOpAttrType type)
{
    size_t size = attribute_size(attribute, type);
    struct bytes value = {or_die(calloc(size + 1, 1)), size, size + 1};
    if (size)
        must(ort.ReadOpAttr(attribute, type, value.data, size, &size));
    return value;
}

const OrtOpAttr *find_attribute(const OrtNode *node, const char *name, OrtOpAttrType type)
{
    const OrtOpAttr *attribute = NULL;
    OrtOpAttrType actual = ORT_OP_ATTR_UNDEFINED;
    if (is_present(ort.Node_GetAttributeByName(node, name, &attribute)) && attribute)
        is_present(ort.OpAttr_GetType(attribute, &actual));
    return actual == type ? attribute : NULL;
}
