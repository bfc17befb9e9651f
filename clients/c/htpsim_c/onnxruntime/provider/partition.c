#include "partition.h"

#include <stdlib.h>
#include <string.h>

#include "allocator.h"
#include "caller.h"
#include "cpu_session.h"
#include "device.h"
#include "ep_context.h"
#include "outline.h"
#include "text.h"

/* Each CPU session with threads starts one for every core, so many partitions must do without. */
enum { MOST_PARTITIONS_WITH_THREADS = 4 };

struct partition {
    OrtNodeComputeInfo functions; /* First, so that a pointer to it is also one to the whole. */
    const struct session *session;
    int64_t number; /* The device's, within the session. */
    size_t input_count, output_count;
    struct tensor_type *output_types;
    struct cpu_session *cpu; /* NULL for one of Qualcomm's binaries, which nothing here can run. */
};

#define PARTITION_FIELDS "\"session\":%" PRId64 ",\"partition\":%" PRId64

static char *site_of_run(const struct partition *partition)
{
    return caller_site(partition->session->site);
}

static void describe(struct bytes *json, const OrtValue *tensor)
{
    struct tensor_type type = actual_type(tensor);
    append_text(json, "%s{\"shape\":[", json->size ? "," : "");
    for (size_t axis = 0; axis < type.rank; axis++)
        append_text(json, "%s%" PRId64, axis ? "," : "", type.dims[axis]);
    append_text(json, "]");
    if (is_labelled_shared(tensor)) {
        const void *data;
        must(ort.GetTensorData(tensor, &data));
        append_text(json, "," WORD("shared_at"), AS_WORD(data));
    }
    append_text(json, "}");
    free(type.dims);
}

/* Makes the run's one request. `tensors` has the inputs, and then the outputs. */
static OrtStatus *ask_to_run(const struct partition *partition, OrtValue *const *tensors)
{
    struct bytes json = {0};
    for (size_t index = 0; index < partition->input_count + partition->output_count; index++)
        describe(&json, tensors[index]);
    OrtStatus *status = device_ask(site_of_run(partition), "ort_run", NULL, NULL,
                                   PARTITION_FIELDS ",\"tensors\":[%s]", partition->session->number,
                                   partition->number, json.data);
    free(json.data);
    return status;
}

static struct bytes bytes_of(OrtValue *tensor)
{
    struct bytes view = {0};
    must(ort.GetTensorSizeInBytes(tensor, &view.size));
    must(ort.GetTensorMutableData(tensor, (void **)&view.data));
    return view;
}

/* Results are copied only once they are all there, so an output may lie over an input. */
static OrtStatus *deliver(const struct partition *partition, OrtValue *const *results,
                          OrtValue *const *outputs)
{
    for (size_t index = 0; index < partition->output_count; index++) {
        struct bytes result = bytes_of(results[index]), output = bytes_of(outputs[index]);
        if (result.size != output.size)
            return ort_error("output %zu has %zu bytes, and the model declares %zu", index,
                             result.size, output.size);
        if (result.size)
            memcpy(output.data, result.data, result.size);
    }
    return NULL;
}

/* Tells the device why the CPU could not compute the run, and returns the device's error for it. */
static OrtStatus *report_failure(const struct partition *partition, OrtStatus *failure)
{
    char *message = json_string(ort.GetErrorMessage(failure));
    OrtStatus *status = device_ask(site_of_run(partition), "ort_run_failed", NULL, NULL,
                                   PARTITION_FIELDS ",\"message\":%s", partition->session->number,
                                   partition->number, message);
    free(message);
    ort.ReleaseStatus(failure);
    return status;
}

/* A model that the device has rewritten for float16 has one more output, its tensors' peaks. */
static OrtStatus *report_peaks(const struct partition *partition, OrtValue *peaks)
{
    struct bytes payload = bytes_of(peaks);
    return device_ask(site_of_run(partition), "ort_check_peaks", &payload, NULL, PARTITION_FIELDS,
                      partition->session->number, partition->number);
}

static OrtStatus *compute_results(const struct partition *partition, OrtValue *const *tensors)
{
    size_t count = cpu_session_output_count(partition->cpu);
    OrtValue **results = or_die(calloc(count, sizeof *results));
    OrtStatus *status = cpu_session_run(partition->cpu, (const OrtValue *const *)tensors, results);
    if (!status)
        status = deliver(partition, results, tensors + partition->input_count);
    if (status)
        status = report_failure(partition, status);
    else if (count > partition->output_count)
        status = report_peaks(partition, results[partition->output_count]);
    for (size_t index = 0; index < count; index++)
        if (results[index])
            ort.ReleaseValue(results[index]);
    free(results);
    return status;
}

static void fill_with_placeholders(const struct partition *partition, OrtValue *const *outputs)
{
    for (size_t index = 0; index < partition->output_count; index++) {
        struct bytes output = bytes_of(outputs[index]);
        if (output.size)
            memset(output.data, 0, output.size);
    }
}

static OrtStatus *run(const struct partition *partition, OrtKernelContext *context,
                      OrtValue **tensors)
{
    OrtValue **outputs = tensors + partition->input_count;
    for (size_t index = 0; index < partition->input_count; index++)
        TRY(ort.KernelContext_GetInput(context, index, (const OrtValue **)&tensors[index]));
    for (size_t index = 0; index < partition->output_count; index++) {
        const struct tensor_type *type = &partition->output_types[index];
        TRY(ort.KernelContext_GetOutput(context, index, type->dims, type->rank, &outputs[index]));
    }
    TRY(ask_to_run(partition, tensors));
    if (partition->cpu)
        return compute_results(partition, tensors);
    fill_with_placeholders(partition, outputs);
    return NULL;
}

static OrtStatus *compute(OrtNodeComputeInfo *functions, void *state, OrtKernelContext *context)
{
    (void)state;
    const struct partition *partition = (const struct partition *)functions;
    OrtValue **tensors =
        or_die(calloc(partition->input_count + partition->output_count, sizeof *tensors));
    OrtStatus *status = run(partition, context, tensors);
    free(tensors);
    return status;
}

static OrtStatus *create_no_state(OrtNodeComputeInfo *functions, OrtNodeComputeContext *context,
                                  void **state)
{
    (void)context;
    *state = functions;
    return NULL;
}

static void release_no_state(OrtNodeComputeInfo *functions, void *state)
{
    (void)functions, (void)state;
}

static struct partition *partition_for(const struct session *session, const OrtNode *fused)
{
    struct values inputs = node_inputs(fused), outputs = node_outputs(fused);
    struct partition *partition = or_die(malloc(sizeof *partition));
    *partition = (struct partition){
        .functions = {ORT_API_VERSION, create_no_state, compute, release_no_state},
        .session = session,
        .input_count = inputs.count,
        .output_count = outputs.count,
        .output_types = or_die(calloc(outputs.count + 1, sizeof *partition->output_types)),
    };
    for (size_t index = 0; index < outputs.count; index++)
        partition->output_types[index] = declared_type(outputs.items[index]);
    free(inputs.items);
    free(outputs.items);
    return partition;
}

/* Opens the CPU session of `model`, which the device has made from the outline. */
static OrtStatus *prepare_to_compute(struct partition *partition, const struct bytes *model,
                                     struct bytes *weights, bool one_thread)
{
    append(weights, model->data, model->size); /* The other way round would copy the weights. */
    OrtStatus *status = cpu_session_open(weights, one_thread, &partition->cpu);
    weights->size -= model->size;
    TRY(status);
    if (cpu_session_input_count(partition->cpu) != partition->input_count ||
        cpu_session_output_count(partition->cpu) < partition->output_count)
        return ort_error("a partition that htpsim saved has other inputs or outputs than its node. "
                         "Compile the model again.");
    return NULL;
}

OrtStatus *partition_load(struct session *session, const OrtGraph *graph, const OrtNode *fused,
                          size_t count, OrtNodeComputeInfo **loaded, OrtNode **saved)
{
    const struct options *options = &session->options;
    struct partition *partition = partition_for(session, fused);
    struct source source = {0};
    struct reply reply = {0};
    OrtStatus *status =
        saved_node(graph)
            ? read_saved(graph, options, &source)
            : outline_of_partition(graph, fused, options, &source.outline, &source.weights);
    if (!status)
        status = device_ask(format("%s", session->site), "ort_load", &source.outline, &reply,
                            "\"session\":%" PRId64, session->number);
    partition->number = reply.value;
    if (!status && reply.payload.size)
        status = prepare_to_compute(partition, &reply.payload, &source.weights,
                                    count > MOST_PARTITIONS_WITH_THREADS);
    if (!status && saved)
        status = save(graph, fused, (size_t)partition->number, options, &source,
                      reply.spill_fill_bytes, saved);
    free(reply.payload.data);
    free(source.outline.data);
    free(source.weights.data);
    *loaded = status ? NULL : &partition->functions;
    if (status)
        partition_release(&partition->functions);
    return status;
}

void partition_release(OrtNodeComputeInfo *loaded)
{
    struct partition *partition = (struct partition *)loaded;
    if (!partition)
        return;
    cpu_session_close(partition->cpu);
    for (size_t index = 0; index < partition->output_count; index++)
        free(partition->output_types[index].dims);
    free(partition->output_types);
    free(partition);
}
