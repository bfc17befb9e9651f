#include "AEEStdErr.h"
#include "call.h"
#include "remote.h"

int remote_system_request(system_req_payload *request)
{
    struct call call = call_begin(CALLER);
    int status = request ? call_ask(&call, "remote_system_request", "\"request\":%d," WORD("flags"),
                                    (int)request->id, request->sys.flags)
                         : call_ask(&call, "remote_system_request", "\"request\":null");
    if (status == AEE_SUCCESS) {
        fastrpc_domains_info *info = &request->sys;
        info->num_domains = (int)(call.reply.payload_bytes / sizeof *info->domains);
        for (int index = 0; info->domains && index < info->num_domains; index++) {
            if (index < info->max_domains)
                info->domains[index] = ((const fastrpc_domain *)call.reply.payload)[index];
        }
    }
    call_end(&call);
    return status;
}
