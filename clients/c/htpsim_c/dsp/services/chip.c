#include "dsp/services/chip.h"

#include <pthread.h>
#include <qurt_sysenv.h>

#include "dsp/runtime/channel.h"

static struct chip described;

static void ask_device(void)
{
    struct frame reply = channel_ask(NULL, "dsp_describe_chip", "%s", "");
    described = (struct chip){
        .architecture = json_number(reply.header, "architecture"),
        .hvx_contexts = json_number(reply.header, "hvx_contexts"),
        .hardware_threads = json_number(reply.header, "hardware_threads"),
        .vtcm_bytes = json_number(reply.header, "vtcm_bytes"),
    };
    frame_release(&reply);
}

const struct chip *chip(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, ask_device);
    return &described;
}

int qurt_sysenv_get_max_hw_threads(qurt_sysenv_max_hthreads_t *threads)
{
    threads->max_hthreads = chip()->hardware_threads;
    return QURT_EOK;
}
