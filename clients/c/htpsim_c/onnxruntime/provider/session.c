#include "session.h"

#include <stdlib.h>
#include <string.h>

#include "allocator.h"
#include "caller.h"
#include "device.h"
#include "outline.h"
#include "partition.h"
#include "text.h"

static const char *get_name(const OrtEp *ep)
{
    return ((const struct session *)ep)->provider;
}

static OrtStatus *fuse(OrtEpGraphSupportInfo *support, const OrtNode *const *nodes, size_t count)
{
    OrtNodeFusionOptions options = {ORT_API_VERSION, .drop_constant_initializers = true};
    return ort.EpGraphSupportInfo_AddNodesToFuse(support, nodes, count, &options);
}

/* Asks for the number of each node's partition, and the count of partitions. */
static OrtStatus *ask_for_partitions(struct session *session, const OrtGraph *graph,
                                     struct reply *reply)
{
    struct bytes outline = {0};
    const char *path;
    must(ort.Graph_GetModelPath(graph, &path));
    char *model = json_string(path ? basename(path) : "");
    OrtStatus *status = outline_of_model(graph, &session->options, &outline);
    if (!status)
        status = device_ask(format("%s", session->site), "ort_partition", &outline, reply,
                            "\"session\":%" PRId64 ",\"model\":%s", session->number, model);
    free(model);
    free(outline.data);
    return status;
}

static OrtStatus *fuse_partitions(OrtEpGraphSupportInfo *support, struct nodes nodes,
                                  const struct reply *reply)
{
    const int32_t *partitions = (const int32_t *)(const void *)reply->payload.data;
    const OrtNode **members = or_die(calloc(nodes.count + 1, sizeof *members));
    OrtStatus *status = NULL;
    for (int32_t partition = 0; !status && partition < reply->value; partition++) {
        size_t count = 0;
        for (size_t index = 0; index < nodes.count; index++)
            if (partitions[index] == partition)
                members[count++] = nodes.items[index];
        status = fuse(support, members, count);
    }
    free(members);
    return status;
}

static OrtStatus *get_capability(OrtEp *ep, const OrtGraph *graph, OrtEpGraphSupportInfo *support)
{
    struct session *session = (struct session *)ep;
    const OrtNode *parent;
    must(ort.Graph_GetParentNode(graph, &parent));
    if (parent) /* The real provider leaves the bodies of If and Loop to the CPU too. */
        return NULL;
    struct nodes nodes = graph_nodes(graph);
    struct reply reply = {0};
    OrtStatus *status = nodes.count ? ask_for_partitions(session, graph, &reply) : NULL;
    if (status) {
        /* ONNX Runtime would only log an error from here, and run the model on the CPU. */
        if (session->placement_failure)
            ort.ReleaseStatus(session->placement_failure);
        session->placement_failure = status;
        status = fuse(support, nodes.items, nodes.count);
    } else {
        session->placement_is_unreported = true;
        status = fuse_partitions(support, nodes, &reply);
    }
    free(reply.payload.data);
    free(nodes.items);
    return status;
}

/* ONNX Runtime may ask for partitions more than once, and says only by its next step that it has
 * finished: it compiles them, or, if there are none, runs or releases the session.
 */
static OrtStatus *report_placement(struct session *session)
{
    if (!atomic_exchange(&session->placement_is_unreported, false))
        return NULL;
    return device_ask(format("%s", session->site), "ort_report_placement", NULL, NULL,
                      "\"session\":%" PRId64, session->number);
}

static void release_partitions(OrtEp *ep, OrtNodeComputeInfo **partitions, size_t count)
{
    (void)ep;
    for (size_t index = 0; index < count; index++) {
        partition_release(partitions[index]);
        partitions[index] = NULL;
    }
}

static OrtStatus *compile(OrtEp *ep, const OrtGraph **graphs, const OrtNode **fused, size_t count,
                          OrtNodeComputeInfo **partitions, OrtNode **saved)
{
    struct session *session = (struct session *)ep;
    OrtStatus *status = session->placement_failure;
    session->placement_failure = NULL;
    TRY(status);
    TRY(report_placement(session));
    bool saves = saved && option_is_on(&session->options, "ep.context_enable");
    for (size_t index = 0; index < count; index++) {
        status = partition_load(session, graphs[index], fused[index], count, &partitions[index],
                                saves ? &saved[index] : NULL);
        if (status) {
            release_partitions(ep, partitions, index);
            return status;
        }
    }
    return NULL;
}

static OrtStatus *on_run_start(OrtEp *ep, const OrtRunOptions *options)
{
    (void)options;
    return report_placement((struct session *)ep);
}

/* The real provider's dynamic options set priorities and clocks, which do not bear on memory. */
static OrtStatus *accept_options(OrtEp *ep, const char *const *keys, const char *const *values,
                                 size_t count)
{
    (void)ep, (void)keys, (void)values, (void)count;
    return NULL;
}

static OrtStatus *create_allocator(OrtEp *ep, const OrtMemoryInfo *info, OrtAllocator **allocator)
{
    (void)info;
    const struct options *options = &((struct session *)ep)->options;
    *allocator = shared_allocator(option_is_on(options, "enable_htp_shared_memory_allocator"));
    return NULL;
}

static void release(struct session *session)
{
    if (session->placement_failure)
        ort.ReleaseStatus(session->placement_failure);
    options_release(&session->options);
    free(session->provider);
    free(session->site);
    free(session);
}

OrtStatus *session_open(const char *provider, const OrtSessionOptions *options, OrtEp **opened)
{
    struct session *session = or_die(calloc(1, sizeof *session));
    session->functions = (OrtEp){
        .ort_version_supported = ORT_API_VERSION,
        .GetName = get_name,
        .GetCapability = get_capability,
        .Compile = compile,
        .ReleaseNodeComputeInfos = release_partitions,
        .SetDynamicOptions = accept_options,
        .OnRunStart = on_run_start,
        .CreateAllocator = create_allocator,
    };
    session->provider = format("%s", provider);
    session->site = caller_site("an unknown place");
    session->options = options_read(options, provider);

    struct reply reply = {0};
    char *json = options_as_json(&session->options);
    OrtStatus *status =
        device_ask(format("%s", session->site), "ort_open", NULL, &reply, "\"options\":{%s}", json);
    free(reply.payload.data);
    free(json);
    session->number = reply.value;
    *opened = status ? NULL : &session->functions;
    if (status)
        release(session);
    return status;
}

/* A release has no way to fail, and the device has made its finding. */
static void ignore(OrtStatus *status)
{
    if (status)
        ort.ReleaseStatus(status);
}

void session_close(OrtEp *opened)
{
    struct session *session = (struct session *)opened;
    ignore(report_placement(session));
    ignore(device_ask(caller_site(session->site), "ort_close", NULL, NULL, "\"session\":%" PRId64,
                      session->number));
    release(session);
}
