/* A request's struct goes to the device as bytes, beside the strings that it points to. */

#include <stdlib.h>
#include <string.h>

#include "addresses.h"
#include "call.h"
#include "remote.h"
#include "text.h"

enum { MOST_STRUCT_BYTES = 64 };

struct strings {
    const char *domain_name, *module_uri;
    char *uri; /* For the answer. */
};

static struct strings strings_of(uint32_t request, const void *data, uint32_t size)
{
    const remote_rpc_reserve_new_session_t *reserve = data;
    const remote_rpc_effective_domain_id_t *effective = data;
    const remote_rpc_get_uri_t *uri = data;
    if (data && request == FASTRPC_RESERVE_NEW_SESSION && size == sizeof *reserve)
        return (struct strings){.domain_name = reserve->domain_name};
    if (data && request == FASTRPC_GET_EFFECTIVE_DOMAIN_ID && size == sizeof *effective)
        return (struct strings){.domain_name = effective->domain_name};
    if (data && request == FASTRPC_GET_URI && size == sizeof *uri)
        return (struct strings){uri->domain_name, uri->module_uri, uri->uri};
    return (struct strings){0};
}

/* `size` is the length that the program gave, and `struct_bytes` is how much is read and written.
 * `more` is the JSON of any further fields, each with its comma.
 */
static int ask(struct call *call, const char *name, const char *more, uint32_t request, void *data,
               uint32_t size, size_t struct_bytes, struct strings strings)
{
    char copy[MOST_STRUCT_BYTES];
    if (struct_bytes <= sizeof copy && copy_from_program(copy, data, struct_bytes)) {
        call->request.payload = copy;
        call->request.payload_bytes = struct_bytes;
    }
    char *domain_name = json_string(strings.domain_name);
    char *module_uri = json_string(strings.module_uri);
    int status = call_ask(call, name,
                          "%s\"request\":%u,\"size\":%u,\"last_domain\":%d,"
                          "\"domain_name\":%s,\"module_uri\":%s",
                          more, request, size, last_domain, domain_name, module_uri);
    free(module_uri);
    free(domain_name);
    const char *answer = call->reply.payload;
    size_t answer_bytes = call->reply.payload_bytes;
    if (answer_bytes && answer_bytes >= struct_bytes)
        memcpy(data, answer, struct_bytes);
    if (answer_bytes > struct_bytes && strings.uri)
        memcpy(strings.uri, answer + struct_bytes, answer_bytes - struct_bytes);
    return status;
}

int remote_session_control(uint32_t request, void *data, uint32_t size)
{
    struct call call = call_begin(CALLER);
    if (request == FASTRPC_REGISTER_STATUS_NOTIFICATIONS)
        call_start_listening();
    struct strings strings = strings_of(request, data, size);
    int status = ask(&call, "remote_session_control", "", request, data, size, size, strings);
    call_end(&call);
    return status;
}

static int control_handle(const char *more, uint32_t request, void *data, uint32_t size,
                          const void *caller)
{
    struct call call = call_begin(caller);
    struct strings none = {0};
    /* The real library uses this one struct whatever length it is given. */
    size_t struct_bytes = request == DSPRPC_GET_DSP_INFO ? sizeof(fastrpc_capability) : size;
    int status = ask(&call, "remote_handle_control", more, request, data, size, struct_bytes, none);
    call_end(&call);
    return status;
}

int remote_handle_control(uint32_t request, void *data, uint32_t size)
{
    return control_handle("", request, data, size, CALLER);
}

int remote_handle64_control(remote_handle64 handle, uint32_t request, void *data, uint32_t size)
{
    char *more = format(WORD("handle") ",", handle);
    int status = control_handle(more, request, data, size, CALLER);
    free(more);
    return status;
}
