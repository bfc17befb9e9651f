/* An invoke takes two requests: one asks which arguments are copied, the next sends them. */

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "AEEStdErr.h"
#include "addresses.h"
#include "call.h"
#include "remote.h"
#include "text.h"

enum { MOST_BUFFERS = 2 * 255 };
enum { COPY = -1 }; /* In a plan, beside the fds that are to be looked up. */

struct invocation {
    const remote_arg *arguments;
    size_t inputs, buffers, handles; /* `buffers` counts the inputs too. */
    int32_t plan[MOST_BUFFERS];
    uint64_t inodes[MOST_BUFFERS];
    bool faults[MOST_BUFFERS];
};

/* Returns the JSON of the request's `pointers` and perhaps its `fds`, for the caller to free. */
static char *describe(const struct invocation *invocation, bool with_fds)
{
    char *json;
    size_t json_bytes;
    FILE *stream = or_die(open_memstream(&json, &json_bytes));
    fputs("\"pointers\":[", stream);
    for (size_t index = 0; index < invocation->buffers; index++) {
        remote_buf buffer = invocation->arguments[index].buf;
        fprintf(stream, "%s{" WORD("address") "," WORD("size") "," WORD("inode") ",\"faults\":%s}",
                index ? "," : "", AS_WORD(buffer.pv), AS_WORD(buffer.nLen),
                invocation->inodes[index], json_bool(invocation->faults[index]));
    }
    fputs(with_fds ? "],\"fds\":[" : "", stream);
    for (size_t index = 0; with_fds && index < invocation->handles; index++) {
        remote_dma_handle handle = invocation->arguments[invocation->buffers + index].dma;
        fprintf(stream, "%s{\"fd\":%d,\"offset\":%u}", index ? "," : "", handle.fd, handle.offset);
    }
    fputs("]", stream);
    return or_die(fclose(stream) == 0 ? json : NULL);
}

static bool ask_for_plan(struct call *call, struct invocation *invocation)
{
    if (invocation->buffers == 0)
        return true;
    size_t plan_bytes = invocation->buffers * sizeof *invocation->plan;
    char *fields = describe(invocation, false);
    call_ask(call, "plan_invoke", "%s", fields);
    free(fields);
    if (call->reply.payload_bytes != plan_bytes)
        return false;
    memcpy(invocation->plan, call->reply.payload, plan_bytes);
    return true;
}

static size_t copied_bytes(const struct invocation *invocation, size_t index)
{
    return invocation->plan[index] == COPY ? invocation->arguments[index].buf.nLen : 0;
}

/* Returns the copied inputs, end to end. It tests an output by writing its own bytes back. */
static char *follow_plan(struct invocation *invocation, size_t *input_bytes)
{
    size_t total_bytes = 0;
    for (size_t index = 0; index < invocation->buffers; index++)
        total_bytes += copied_bytes(invocation, index);
    char *staging = or_die(calloc(total_bytes + 1, 1)), *end = staging;
    for (size_t index = 0; index < invocation->buffers; index++) {
        void *memory = invocation->arguments[index].buf.pv;
        size_t size_bytes = copied_bytes(invocation, index);
        bool is_input = index < invocation->inputs;
        if (invocation->plan[index] >= 0)
            invocation->inodes[index] = inode_of(invocation->plan[index]);
        else if (!copy_from_program(end, memory, size_bytes) ||
                 (!is_input && !copy_to_program(memory, end, size_bytes)))
            invocation->faults[index] = true;
        else if (is_input)
            end += size_bytes;
    }
    *input_bytes = (size_t)(end - staging);
    return staging;
}

/* A call that never reached its kernel brings no bytes back. */
static void copy_back(const struct invocation *invocation, const struct frame *reply)
{
    size_t done = 0;
    for (size_t index = invocation->inputs; index < invocation->buffers; index++) {
        size_t size_bytes = copied_bytes(invocation, index);
        if (size_bytes && size_bytes <= reply->payload_bytes - done) {
            memcpy(invocation->arguments[index].buf.pv, (char *)reply->payload + done, size_bytes);
            done += size_bytes;
        }
    }
}

static int invoke(remote_handle64 handle, uint32_t scalars, const remote_arg *arguments,
                  const void *caller)
{
    /* It is too large for the stacks of some programs' threads. */
    struct invocation *invocation = or_die(calloc(1, sizeof *invocation));
    if (arguments) {
        invocation->arguments = arguments;
        invocation->inputs = REMOTE_SCALARS_INBUFS(scalars);
        invocation->buffers = invocation->inputs + REMOTE_SCALARS_OUTBUFS(scalars);
        invocation->handles = REMOTE_SCALARS_LENGTH(scalars) - invocation->buffers;
    }
    struct call call = call_begin_at(site_behind_stub(caller));
    int status = AEE_EFAILED;
    if (ask_for_plan(&call, invocation)) {
        char *staging = call.request.payload = follow_plan(invocation, &call.request.payload_bytes);
        char *fields = describe(invocation, true);
        call.overlaps = true;
        status = call_ask(&call, "remote_handle_invoke", WORD("handle") ",\"scalars\":%u,%s",
                          handle, scalars, fields);
        copy_back(invocation, &call.reply);
        free(fields);
        free(staging);
    }
    call_end(&call);
    free(invocation);
    return status;
}

int remote_handle64_invoke(remote_handle64 handle, uint32_t scalars, remote_arg *arguments)
{
    return invoke(handle, scalars, arguments, CALLER);
}

int remote_handle_invoke(remote_handle handle, uint32_t scalars, remote_arg *arguments)
{
    return invoke(handle, scalars, arguments, CALLER);
}
