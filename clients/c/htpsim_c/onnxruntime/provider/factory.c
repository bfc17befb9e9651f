/* The library's entry points, by which ONNX Runtime finds the provider and opens its sessions. */

#include <stdlib.h>

#include "allocator.h"
#include "session.h"
#include "text.h"

struct factory {
    OrtEpFactory functions; /* First, so that a pointer to it is also one to the whole. */
    char *name;             /* Like the real provider, it takes the name it is registered under. */
};

static const char *get_name(const OrtEpFactory *factory)
{
    return ((const struct factory *)factory)->name;
}

static const char *get_vendor(const OrtEpFactory *factory)
{
    (void)factory;
    return "Qualcomm";
}

static uint32_t get_vendor_id(const OrtEpFactory *factory)
{
    (void)factory;
    return QUALCOMM_VENDOR_ID;
}

static const char *get_version(const OrtEpFactory *factory)
{
    (void)factory;
    return "0.1.0+htpsim";
}

/* On a machine with no Qualcomm NPU, the real provider also lists the CPU as its device. */
static OrtStatus *get_devices(OrtEpFactory *factory, const OrtHardwareDevice *const *hardware,
                              size_t hardware_count, OrtEpDevice **devices, size_t most,
                              size_t *count)
{
    *count = 0;
    for (size_t index = 0; index < hardware_count && most; index++) {
        if (ort.HardwareDevice_Type(hardware[index]) != OrtHardwareDeviceType_CPU)
            continue;
        TRY(ort.CreateEpDevice(factory, hardware[index], NULL, NULL, devices));
        *count = 1;
        OrtAllocator *allocator = shared_allocator(true);
        return ort.EpDevice_AddAllocatorInfo(*devices, allocator->Info(allocator));
    }
    return NULL;
}

static OrtStatus *create_ep(OrtEpFactory *factory, const OrtHardwareDevice *const *hardware,
                            const OrtKeyValuePairs *const *metadata, size_t count,
                            const OrtSessionOptions *options, const OrtLogger *logger, OrtEp **ep)
{
    (void)hardware, (void)metadata, (void)count, (void)logger;
    return session_open(get_name(factory), options, ep);
}

static void release_ep(OrtEpFactory *factory, OrtEp *ep)
{
    (void)factory;
    if (ep)
        session_close(ep);
}

/* This is the environment's allocator, which belongs to no session. Python uses it. */
static OrtStatus *create_allocator(OrtEpFactory *factory, const OrtMemoryInfo *info,
                                   const OrtKeyValuePairs *options, OrtAllocator **allocator)
{
    (void)factory, (void)info, (void)options;
    *allocator = shared_allocator(true);
    return NULL;
}

static void keep_allocator(OrtEpFactory *factory, OrtAllocator *allocator)
{
    (void)factory, (void)allocator;
}

/* The CPU can reach shared memory, so ONNX Runtime copies it as it does its own. */
static OrtStatus *create_no_data_transfer(OrtEpFactory *factory, OrtDataTransferImpl **transfer)
{
    (void)factory;
    *transfer = NULL;
    return NULL;
}

static bool has_no_streams(const OrtEpFactory *factory)
{
    (void)factory;
    return false;
}

OrtStatus *CreateEpFactories(const char *name, const OrtApiBase *base, const OrtLogger *logger,
                             OrtEpFactory **factories, size_t most, size_t *count)
{
    (void)logger;
    if (!ort_load(base))
        return ort_too_old(base);
    if (most == 0)
        return ort_error("ONNX Runtime has no room for htpsim's provider");
    struct factory *factory = or_die(malloc(sizeof *factory));
    factory->name = format("%s", name);
    factory->functions = (OrtEpFactory){
        .ort_version_supported = ORT_API_VERSION,
        .GetName = get_name,
        .GetVendor = get_vendor,
        .GetSupportedDevices = get_devices,
        .CreateEp = create_ep,
        .ReleaseEp = release_ep,
        .GetVendorId = get_vendor_id,
        .GetVersion = get_version,
        .CreateAllocator = create_allocator,
        .ReleaseAllocator = keep_allocator,
        .CreateDataTransfer = create_no_data_transfer,
        .IsStreamAware = has_no_streams,
    };
    factories[0] = &factory->functions;
    *count = 1;
    return NULL;
}

OrtStatus *ReleaseEpFactory(OrtEpFactory *factory)
{
    if (factory)
        free(((struct factory *)factory)->name);
    free(factory);
    return NULL;
}
