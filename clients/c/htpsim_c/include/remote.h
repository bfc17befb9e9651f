/* FastRPC, as htpsim's libcdsprpc.so provides it. Names and layouts are the real library's. */
#ifndef HTPSIM_REMOTE_H
#define HTPSIM_REMOTE_H

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Generated stubs wrap the names of this library's functions in these. */
#ifndef __QAIC_REMOTE
#define __QAIC_REMOTE(function) function
#endif
#ifndef __QAIC_REMOTE_EXPORT
#define __QAIC_REMOTE_EXPORT
#endif
#ifndef __QAIC_REMOTE_ATTRIBUTE
#define __QAIC_REMOTE_ATTRIBUTE
#endif

/* Domains. A session's effective domain is its DSP's id plus 8 times the session's number. */

#define ADSP_DOMAIN_ID 0
#define MDSP_DOMAIN_ID 1
#define SDSP_DOMAIN_ID 2
#define CDSP_DOMAIN_ID 3
#define CDSP1_DOMAIN_ID 4
#define GDSP0_DOMAIN_ID 5
#define GDSP1_DOMAIN_ID 6

#define ADSP_DOMAIN_NAME "adsp"
#define MDSP_DOMAIN_NAME "mdsp"
#define SDSP_DOMAIN_NAME "sdsp"
#define CDSP_DOMAIN_NAME "cdsp"
#define CDSP1_DOMAIN_NAME "cdsp1"
#define GDSP0_DOMAIN_NAME "gdsp0"
#define GDSP1_DOMAIN_NAME "gdsp1"

#define ADSP_DOMAIN "&_dom=" ADSP_DOMAIN_NAME
#define MDSP_DOMAIN "&_dom=" MDSP_DOMAIN_NAME
#define SDSP_DOMAIN "&_dom=" SDSP_DOMAIN_NAME
#define CDSP_DOMAIN "&_dom=" CDSP_DOMAIN_NAME
#define CDSP1_DOMAIN "&_dom=" CDSP1_DOMAIN_NAME
#define GDSP0_DOMAIN "&_dom=" GDSP0_DOMAIN_NAME
#define GDSP1_DOMAIN "&_dom=" GDSP1_DOMAIN_NAME

/* A row for a program's own table of domains, such as {CDSP_DOMAIN_ID, CDSP_DOMAIN}. */
#define MAX_DOMAIN_URI_SIZE 12
typedef struct domain {
    int id;
    char uri[MAX_DOMAIN_URI_SIZE];
} domain_t;

/* It starts the names of the library's own modules, and can start no file's name. */
#define ITRANSPORT_PREFIX "'\":;./\\"

/* Handles and calls */

typedef uint32_t remote_handle;
typedef uint64_t remote_handle64;

typedef struct {
    void *pv;
    size_t nLen;
} remote_buf;

typedef struct {
    int32_t fd;
    uint32_t offset;
} remote_dma_handle;

typedef union {
    remote_buf buf;
    remote_handle h;
    remote_handle64 h64;
    remote_dma_handle dma;
} remote_arg;

/* An argument with 64-bit fields, whatever the width of the host's pointers. */
typedef struct {
    uint64_t pv;
    int64_t nLen;
} remote_buf64;

typedef struct {
    int32_t fd;
    uint32_t offset;
    uint32_t len;
} remote_dma_handle64;

typedef union {
    remote_buf64 buf;
    remote_handle h;
    remote_handle64 h64;
    remote_dma_handle64 dma;
} remote_arg64;

/* The scalars word counts a call's arguments, which come in the order of its fields. */
#define REMOTE_SCALARS_MAKEX(attributes, method, in, out, in_handles, out_handles)                 \
    ((uint32_t)(attributes) % 8 << 29 | (uint32_t)(method) % 32 << 24 |                            \
     (uint32_t)(in) % 256 << 16 | (uint32_t)(out) % 256 << 8 | (uint32_t)(in_handles) % 16 << 4 |  \
     (uint32_t)(out_handles) % 16)
#define REMOTE_SCALARS_MAKE(method, in, out) REMOTE_SCALARS_MAKEX(0, method, in, out, 0, 0)

#define REMOTE_SCALARS_METHOD_ATTR(scalars) ((scalars) >> 29 & 7)
#define REMOTE_SCALARS_METHOD(scalars) ((scalars) >> 24 & 31)
#define REMOTE_SCALARS_INBUFS(scalars) ((scalars) >> 16 & 255)
#define REMOTE_SCALARS_OUTBUFS(scalars) ((scalars) >> 8 & 255)
#define REMOTE_SCALARS_INHANDLES(scalars) ((scalars) >> 4 & 15)
#define REMOTE_SCALARS_OUTHANDLES(scalars) ((scalars) & 15)
#define REMOTE_SCALARS_LENGTH(scalars)                                                             \
    (REMOTE_SCALARS_INBUFS(scalars) + REMOTE_SCALARS_OUTBUFS(scalars) +                            \
     REMOTE_SCALARS_INHANDLES(scalars) + REMOTE_SCALARS_OUTHANDLES(scalars))

/* The first open in a domain starts its session. The last close ends it, with its mappings. */
int remote_handle64_open(const char *uri, remote_handle64 *handle);
int remote_handle64_invoke(remote_handle64 handle, uint32_t scalars, remote_arg *arguments);
int remote_handle64_close(remote_handle64 handle);

/* These take 32-bit handles, and work in the domain that the thread used last. */
int remote_handle_open(const char *uri, remote_handle *handle);
int remote_handle_invoke(remote_handle handle, uint32_t scalars, remote_arg *arguments);
int remote_handle_close(remote_handle handle);

#define REMOTE_MODE_PARALLEL 0
#define REMOTE_MODE_SERIAL 1
int remote_set_mode(uint32_t mode);

/* Registration lets calls pass a range with no copy. Registering it with fd -1 undoes that. */

#define FASTRPC_ATTR_NONE 0
#define FASTRPC_ATTR_NON_COHERENT 2
#define FASTRPC_ATTR_COHERENT 4
#define FASTRPC_ATTR_KEEP_MAP 8
#define FASTRPC_ATTR_NOMAP 16
#define FASTRPC_ATTR_FORCE_NOFLUSH 32
#define FASTRPC_ATTR_FORCE_NOINVALIDATE 64
#define FASTRPC_ATTR_TRY_MAP_STATIC 128

void remote_register_buf(void *memory, int size, int fd);
void remote_register_buf_attr(void *memory, int size, int fd, int attributes);
void remote_register_buf_attr2(void *memory, size_t size, int fd, int attributes);

/* Return an address that stands for the fd in calls but cannot be accessed, or NULL. */
void *remote_register_fd(int fd, int size);
void *remote_register_fd2(int fd, size_t size);

/* Each registration lets one call pass the fd as a `remote_dma_handle`. */
int remote_register_dma_handle(int fd, uint32_t size);
int remote_register_dma_handle_attr(int fd, uint32_t size, uint32_t attributes);

/* Mappings, which last between calls. Domain -1 is the one that the thread used last. */

enum fastrpc_map_flags {
    FASTRPC_MAP_STATIC = 0,
    FASTRPC_MAP_RESERVED = 1,
    FASTRPC_MAP_FD = 2,
    FASTRPC_MAP_FD_DELAYED = 3,
    FASTRPC_MAP_RESERVED_4 = 4,
    FASTRPC_MAP_RESERVED_5 = 5,
    FASTRPC_MAP_RESERVED_6 = 6,
    FASTRPC_MAP_RESERVED_7 = 7,
    FASTRPC_MAP_RESERVED_8 = 8,
    FASTRPC_MAP_RESERVED_9 = 9,
    FASTRPC_MAP_RESERVED_10 = 10,
    FASTRPC_MAP_RESERVED_11 = 11,
    FASTRPC_MAP_RESERVED_12 = 12,
    FASTRPC_MAP_RESERVED_13 = 13,
    FASTRPC_MAP_RESERVED_14 = 14,
    FASTRPC_MAP_RESERVED_15 = 15,
    FASTRPC_MAP_FD_NOMAP = 16,
    /* Newer libraries have these. The open-source one rejects them, and so does htpsim's. */
    FASTRPC_MAP_FD_EXTENDED = 17,
    FASTRPC_MAP_FD_DELAYED_EXTENDED = 18
};

int fastrpc_mmap(int domain, int fd, void *memory, int offset, size_t size,
                 enum fastrpc_map_flags flags);
int fastrpc_munmap(int domain, int fd, void *memory, size_t size);

/* Requests on a handle, or on the domain that the thread used last */

enum handle_control_req_id {
    DSPRPC_RESERVED = 0,
    DSPRPC_CONTROL_LATENCY = 1,
    DSPRPC_GET_DSP_INFO = 2,
    DSPRPC_CONTROL_WAKELOCK = 3,
    DSPRPC_GET_DOMAIN = 4,
    /* The library answers the rest with AEE_EUNSUPPORTED. */
    DSPRPC_SET_PATH = 5,
    DSPRPC_GET_PATH = 6,
    DSPRPC_SMMU_SUPPORT = 7,
    DSPRPC_KALLOC_SUPPORT = 8,
    DSPRPC_PM = 9,
    DSPRPC_RPC_POLL = 10,
    DSPRPC_ASYNC_WAKE = 11,
    DSPRPC_NOTIF_WAKE = 12,
    DSPRPC_REMOTE_PROCESS_KILL = 13,
    DSPRPC_SET_MODE = 14
};

int remote_handle_control(uint32_t request, void *data, uint32_t size);
int remote_handle64_control(remote_handle64 handle, uint32_t request, void *data, uint32_t size);

enum remote_rpc_latency_flags { RPC_DISABLE_QOS, RPC_PM_QOS, RPC_ADAPTIVE_QOS, RPC_POLL_QOS };

struct remote_rpc_control_latency {
    uint32_t enable;
    uint32_t latency;
};

enum remote_dsp_attributes {
    DOMAIN_SUPPORT,
    UNSIGNED_PD_SUPPORT,
    HVX_SUPPORT_64B,
    HVX_SUPPORT_128B,
    VTCM_PAGE,
    VTCM_COUNT,
    ARCH_VER,
    HMX_SUPPORT_DEPTH,
    HMX_SUPPORT_SPATIAL,
    ASYNC_FASTRPC_SUPPORT,
    STATUS_NOTIFICATION_SUPPORT,
    MCID_MULTICAST
};

typedef struct remote_dsp_capability {
    uint32_t domain;
    uint32_t attribute_ID;
    uint32_t capability; /* Out. */
} fastrpc_capability;

#define FASTRPC_WAKELOCK_CONTROL_SUPPORTED 1

struct remote_rpc_control_wakelock {
    uint32_t enable;
};

typedef struct remote_rpc_get_domain {
    int domain; /* Out. */
} remote_rpc_get_domain_t;

struct remote_control_custom_path {
    int32_t value_size;
    const char *path;
    char *value;
};

/* Requests on a session */

enum session_control_req_id {
    FASTRPC_RESERVED_1 = 0,
    FASTRPC_THREAD_PARAMS = 1,
    DSPRPC_CONTROL_UNSIGNED_MODULE = 2,
    FASTRPC_RESERVED_2 = 3,
    FASTRPC_RELATIVE_THREAD_PRIORITY = 4,
    FASTRPC_RESERVED_3 = 5,
    FASTRPC_REMOTE_PROCESS_KILL = 6,
    FASTRPC_SESSION_CLOSE = 7,
    FASTRPC_CONTROL_PD_DUMP = 8,
    FASTRPC_REMOTE_PROCESS_EXCEPTION = 9,
    FASTRPC_REMOTE_PROCESS_TYPE = 10,
    FASTRPC_REGISTER_STATUS_NOTIFICATIONS = 11,
    FASTRPC_PD_INITMEM_SIZE = 12,
    FASTRPC_RESERVE_NEW_SESSION = 13,
    FASTRPC_GET_EFFECTIVE_DOMAIN_ID = 14,
    FASTRPC_GET_URI = 15,
    FASTRPC_MAX_THREAD_PARAM = 16,
    FASTRPC_CONTEXT_CREATE = 17,
    FASTRPC_CONTEXT_DESTROY = 18,
    FASTRPC_MANAGE_DSP_LIBRARY_PATH = 1000 /* No open source gives its value, so this is assumed. */
};

int remote_session_control(uint32_t request, void *data, uint32_t size);

struct remote_rpc_thread_params {
    int domain;
    int prio;
    int stack_size;
};

struct remote_rpc_control_unsigned_module {
    int domain;
    int enable;
};

struct remote_rpc_relative_thread_priority {
    int domain;
    int relative_thread_priority;
};

/* FASTRPC_REMOTE_PROCESS_KILL and FASTRPC_REMOTE_PROCESS_EXCEPTION both take this. */
typedef struct remote_rpc_process_clean_params {
    int domain;
} remote_rpc_process_exception;

struct remote_rpc_session_close {
    int domain;
};

struct remote_rpc_control_pd_dump {
    int domain;
    int enable;
};

enum fastrpc_process_type { PROCESS_TYPE_SIGNED, PROCESS_TYPE_UNSIGNED };

struct remote_process_type {
    int domain;
    int process_type; /* Out. */
};

typedef enum remote_rpc_status_flags {
    FASTRPC_USER_PD_UP,
    FASTRPC_USER_PD_EXIT,
    FASTRPC_USER_PD_FORCE_KILL,
    FASTRPC_USER_PD_EXCEPTION,
    FASTRPC_DSP_SSR
} remote_rpc_status_flags_t;

/* The library calls this on a thread of its own. */
typedef int (*fastrpc_notif_fn_t)(void *context, int domain, int session,
                                  remote_rpc_status_flags_t status);

typedef struct remote_rpc_notif_register {
    void *context;
    int domain;
    fastrpc_notif_fn_t notifier_fn;
} remote_rpc_notif_register_t;

struct remote_rpc_pd_initmem_size {
    int domain;
    uint32_t pd_initmem_size;
};

typedef struct remote_rpc_reserve_new_session {
    char *domain_name;
    uint32_t domain_name_len;
    char *session_name;
    uint32_t session_name_len;
    uint32_t effective_domain_id; /* Out. */
    uint32_t session_id;          /* Out. */
} remote_rpc_reserve_new_session_t;

typedef struct remote_rpc_effective_domain_id {
    char *domain_name;
    uint32_t domain_name_len;
    uint32_t session_id;
    uint32_t effective_domain_id; /* Out. */
} remote_rpc_effective_domain_id_t;

typedef struct remote_rpc_get_uri {
    char *domain_name;
    uint32_t domain_name_len;
    uint32_t session_id;
    char *module_uri;
    uint32_t module_uri_len;
    char *uri; /* Out, with room for `uri_len` bytes. */
    uint32_t uri_len;
} remote_rpc_get_uri_t;

/* Requests about the whole system. The open-source library lacks them, so the names are those that
 * callers use, and the values and layouts are assumed.
 */

typedef enum { FASTRPC_GET_DOMAINS } system_req_id;
typedef enum { FASTRPC_ALL_DOMAINS, FASTRPC_NSP, FASTRPC_LPASS } fastrpc_domain_type;

#define DOMAINS_LIST_FLAGS_SET_TYPE(flags, type) ((uint64_t)(flags) >> 8 << 8 | (uint64_t)(type))

typedef struct {
    int id;
    fastrpc_domain_type type;
    int status; /* 1 if it is up. */
    int instance_id;
    char name[32];
} fastrpc_domain;

typedef struct {
    fastrpc_domain *domains; /* Out, with room for `max_domains`. NULL asks only for the count. */
    int max_domains;
    int num_domains; /* Out. */
    uint64_t flags;
} fastrpc_domains_info;

typedef struct {
    system_req_id id;
    fastrpc_domains_info sys;
} system_req_payload;

int remote_system_request(system_req_payload *request);

/* htpsim does not model what follows. It is declared so that programs build: a call returns
 * AEE_EUNSUPPORTED, with an `unsupported-call` warning.
 */

typedef struct fastrpc_context_create {
    uint32_t *effec_domain_ids;
    uint32_t num_domain_ids;
    uint64_t flags;
    uint64_t ctx; /* Out. */
} fastrpc_context_create;

typedef struct fastrpc_context_destroy {
    uint64_t ctx;
    uint64_t flags;
} fastrpc_context_destroy;

/* The layout is assumed, as the value of FASTRPC_MANAGE_DSP_LIBRARY_PATH is. */
typedef enum { FASTRPC_SET_PATH } fastrpc_path_request;
typedef struct {
    int effec_domain_id;
    fastrpc_path_request type;
    char *path;
    size_t pathlen;
} fastrpc_manage_dsp_lib_path;

enum remote_mem_map_flags { REMOTE_MAP_MEM_STATIC };

int remote_mem_map(int domain, int fd, int flags, uint64_t address, size_t size,
                   uint64_t *dsp_address);
int remote_mem_unmap(int domain, uint64_t dsp_address, size_t size);
int remote_mmap(int fd, uint32_t flags, uint32_t address, int size, uint32_t *dsp_address);
int remote_munmap(uint32_t dsp_address, int size);
int remote_mmap64(int fd, uint32_t flags, uint64_t address, int64_t size, uint64_t *dsp_address);
int remote_munmap64(uint64_t dsp_address, int64_t size);

typedef uint64_t fastrpc_async_jobid;

enum fastrpc_async_notify_type {
    FASTRPC_ASYNC_NO_SYNC,
    FASTRPC_ASYNC_CALLBACK,
    FASTRPC_ASYNC_POLL
};

typedef struct fastrpc_async_callback {
    void (*fn)(fastrpc_async_jobid job, void *context, int result);
    void *context;
} fastrpc_async_callback_t;

typedef struct fastrpc_async_descriptor {
    enum fastrpc_async_notify_type type;
    fastrpc_async_jobid jobid;
    fastrpc_async_callback_t cb;
} fastrpc_async_descriptor_t;

int fastrpc_async_get_status(fastrpc_async_jobid job, int timeout_us, int *result);
int fastrpc_release_async_job(fastrpc_async_jobid job);

/* The open-source library declares these two but does not export them. Nor does htpsim's. */
int remote_handle_invoke_async(remote_handle handle, fastrpc_async_descriptor_t *job,
                               uint32_t scalars, remote_arg *arguments);
int remote_handle64_invoke_async(remote_handle64 handle, fastrpc_async_descriptor_t *job,
                                 uint32_t scalars, remote_arg *arguments);

#ifdef __cplusplus
}
#endif

#endif
