#include "dsp/runtime/backtrace.h"

#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "dsp/runtime/threads.h"

enum { MOST_FRAMES = 48, MOST_NEARBY = 16, MOST_SEARCHED_WORDS = 4096 };

/* What a function that keeps a frame pointer has that pointer lead to. */
struct frame_record {
    const struct frame_record *caller;
    uintptr_t return_address;
};

extern const unsigned char __executable_start[], _etext[]; /* From the linker. */

/* Tells whether an address follows a call: opcode 0xe8 with an offset, or 0xff /2. */
static bool is_return_address(uintptr_t address)
{
    enum { LONGEST_CALL_BYTES = 7 };
    if (address < (uintptr_t)__executable_start + LONGEST_CALL_BYTES || address > (uintptr_t)_etext)
        return false;
    const unsigned char *after = (const unsigned char *)address;
    for (int length = 2; length <= LONGEST_CALL_BYTES; length++) {
        if (after[-length] == 0xff && (after[1 - length] >> 3 & 7) == 2)
            return true;
    }
    return after[-5] == 0xe8;
}

static bool is_frame(const struct frame_record *frame, const void *above, struct stack_bounds stack)
{
    uintptr_t address = (uintptr_t)frame;
    return address >= (uintptr_t)above && address >= stack.low && address % sizeof(void *) == 0 &&
           address <= stack.high - sizeof *frame && is_return_address(frame->return_address);
}

static char *append_number(char *end, uintptr_t number)
{
    return end + sprintf(end, "%s%" PRIuPTR, end[-1] == '[' ? "" : ",", number);
}

/* Finishes a list with the return addresses of a chain of frames. */
static void append_chain(char *end, const struct frame_record *frame, struct stack_bounds stack)
{
    const void *above = NULL;
    for (int count = 0; count < MOST_FRAMES && is_frame(frame, above, stack); count++) {
        end = append_number(end, frame->return_address);
        above = frame + 1;
        frame = frame->caller;
    }
    strcpy(end, "]");
}

static char *start(struct backtrace *trace)
{
    return trace->json + sprintf(trace->json, "\"host_call\":%" PRIu64 ",", thread_host_call);
}

void backtrace_from(struct backtrace *trace, const void *site)
{
    struct stack_bounds stack = threads_stack();
    const struct frame_record *frame = __builtin_frame_address(0);
    char *end = stpcpy(start(trace), "\"frames\":[");
    if (site) {
        const void *above = NULL;
        while (is_frame(frame, above, stack) && frame->return_address != (uintptr_t)site) {
            above = frame + 1;
            frame = frame->caller;
        }
        if (!is_frame(frame, above, stack)) { /* That code has returned, as after starting a DMA. */
            end = append_number(end, (uintptr_t)site);
            frame = NULL;
        }
    }
    append_chain(end, frame, stack);
}

/* The C library uses the frame pointer's register for other things, but saves it on the stack. */
static const struct frame_record *innermost_frame(const void *in_register, const uintptr_t *top,
                                                  struct stack_bounds stack)
{
    if (is_frame(in_register, top, stack))
        return in_register;
    for (int left = MOST_SEARCHED_WORDS; left && (uintptr_t)top < stack.high; left--, top++) {
        if (is_frame((const void *)*top, top, stack))
            return (const void *)*top;
    }
    return NULL;
}

void backtrace_interrupted(struct backtrace *trace, const ucontext_t *context)
{
    const greg_t *registers = context->uc_mcontext.gregs;
    struct stack_bounds stack = threads_stack();
    uintptr_t pointer = (uintptr_t)registers[REG_ESP] & -sizeof(void *);
    bool on_stack = pointer >= stack.low && pointer < stack.high;
    const uintptr_t *top = (const uintptr_t *)(on_stack ? pointer : stack.low);
    const struct frame_record *frame = innermost_frame((void *)registers[REG_EBP], top, stack);

    /* One of these leads to the caller, if the interrupted function has no frame of its own. */
    char *end = start(trace);
    end += sprintf(end, "\"stopped_at\":%" PRIuPTR ",\"nearby\":[", (uintptr_t)registers[REG_EIP]);
    for (int count = 0; count < MOST_NEARBY && (uintptr_t)top < (uintptr_t)frame; top++) {
        if (is_return_address(*top)) {
            end = append_number(end, *top);
            count++;
        }
    }
    append_chain(stpcpy(end, "],\"frames\":["), frame, stack);
}
