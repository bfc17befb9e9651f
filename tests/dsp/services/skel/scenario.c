#include "scenario.h"

#include <remote.h>
#include <stdlib.h>

static struct scenario {
    const char *name;
    int (*run)(struct call *);
} scenarios[128];
static unsigned scenario_count;

void add_scenario(const char *name, int (*run)(struct call *))
{
    scenarios[scenario_count++] = (struct scenario){name, run};
}

int services_skel_invoke(uint32_t scalars, remote_arg *arguments)
{
    (void)scalars;
    const int *numbers = arguments[1].buf.pv;
    struct call call = {numbers[0],
                        numbers[1],
                        numbers[2],
                        numbers[3],
                        arguments[2].buf.pv,
                        arguments[3].buf.pv,
                        arguments[2].buf.nLen,
                        arguments[3].buf.nLen};
    for (unsigned i = 0; i < scenario_count; i++)
        if (strcmp(scenarios[i].name, arguments[0].buf.pv) == 0)
            return scenarios[i].run(&call);
    return -1;
}

qurt_thread_t spawn(void (*run)(void *), void *argument)
{
    qurt_thread_attr_t attr;
    qurt_thread_t thread;
    qurt_thread_attr_init(&attr);
    qurt_thread_attr_set_name(&attr, "a-worker-with-a-long-name");
    qurt_thread_attr_set_stack_addr(&attr, malloc(4 * KIB));
    qurt_thread_attr_set_stack_size(&attr, 4 * KIB);
    qurt_thread_attr_set_priority(&attr, 100);
    qurt_thread_attr_set_autostack(&attr, QURT_THREAD_AUTOSTACK_ENABLED);
    if (qurt_thread_create(&thread, &attr, run, argument) != QURT_EOK)
        abort();
    return thread;
}

int join(qurt_thread_t thread)
{
    int status;
    return qurt_thread_join(thread, &status) == QURT_EOK ? status : -1;
}
