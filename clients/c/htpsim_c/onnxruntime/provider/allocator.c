#include "allocator.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "caller.h"
#include "device.h"

#define UNKNOWN_SITE "a thread of ONNX Runtime's"

struct allocator {
    OrtAllocator functions; /* First, so that a pointer to it is also one to the whole. */
    OrtMemoryInfo *info;
};

static struct allocator offered, withheld;

/* The real allocator throws a C++ exception, and ONNX Runtime does not expect NULL in its place. */
static void throw_runtime_error(char *message)
{
    static _Thread_local char kept[4096]; /* Nothing could free it after the throw. */
    snprintf(kept, sizeof kept, "%s", message);
    free(message);
    void *library = dlopen("libstdc++.so.6", RTLD_LAZY | RTLD_NOLOAD);
    void (*throw)(const char *) = NULL;
    if (library)
        *(void **)&throw = dlsym(library, "_ZSt21__throw_runtime_errorPKc");
    if (throw)
        throw(kept);
}

static void *allocate(OrtAllocator *allocator, size_t size_bytes)
{
    (void)allocator;
    if (size_bytes == 0)
        return NULL;
    struct call call = htpsim_bridge.begin_at(caller_site(UNKNOWN_SITE));
    void *memory = htpsim_bridge.allocate(&call, "ort_alloc", size_bytes);
    char *refusal = memory ? NULL : device_refusal(&call);
    htpsim_bridge.end(&call);
    if (refusal)
        throw_runtime_error(refusal);
    return memory;
}

static void release(OrtAllocator *allocator, void *memory)
{
    (void)allocator;
    if (!memory)
        return;
    struct call call = htpsim_bridge.begin_at(caller_site(UNKNOWN_SITE));
    htpsim_bridge.release(&call, "ort_free", memory);
    htpsim_bridge.end(&call);
}

static const OrtMemoryInfo *get_info(const OrtAllocator *allocator)
{
    return ((const struct allocator *)allocator)->info;
}

static void set_up(struct allocator *allocator, const char *name, int32_t device_id)
{
    allocator->functions = (OrtAllocator){
        .version = ORT_API_VERSION,
        .Alloc = allocate,
        .Free = release,
        .Info = get_info,
        .Reserve = allocate,
    };
    must(ort.CreateMemoryInfo_V2(name, OrtMemoryInfoDeviceType_CPU, QUALCOMM_VENDOR_ID, device_id,
                                 OrtDeviceMemoryType_HOST_ACCESSIBLE, 0, OrtDeviceAllocator,
                                 &allocator->info));
}

static void set_up_both(void)
{
    set_up(&offered, "QnnHtpShared", 0);
    set_up(&withheld, "QnnHtpSharedIsNotEnabled", INT16_MAX);
}

OrtAllocator *shared_allocator(bool enabled)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_up_both);
    return enabled ? &offered.functions : &withheld.functions;
}

bool is_labelled_shared(const OrtValue *tensor)
{
    const OrtMemoryInfo *info;
    must(ort.GetTensorMemoryInfo(tensor, &info));
    return ort.MemoryInfoGetDeviceMemType(info) == OrtDeviceMemoryType_HOST_ACCESSIBLE;
}
