/* rpcmem, registration, and whether an argument is shared or copied. */
#include "check.h"

SCENARIO(rpcmem_is_real_memory)
{
    rpcmem_init();
    char *memory = rpcmem_alloc2(RPCMEM_DEFAULT_HEAP, 0, 5000), byte = 0;
    HOLDS(memory && (uintptr_t)memory % PAGE == 0 && memory[0] == 0 && memory[4999] == 0);
    int fd = rpcmem_to_fd(memory);
    memory[4999] = 42;
    HOLDS(pread(fd, &byte, 1, 4999) == 1 && byte == 42 && rpcmem_to_fd(memory) == fd);
    GIVES(-1, rpcmem_to_fd(NULL));
    GIVES(-1, rpcmem_to_fd(&byte));
    rpcmem_free(NULL);
    rpcmem_free(memory);
    GIVES(-1, fcntl(fd, F_GETFD));
    rpcmem_deinit();
}

SCENARIO(rpcmem_refuses_sizes)
{
    HOLDS(!ALLOC(0));                              // bad-argument
    HOLDS(!ALLOC(-1));                             // bad-argument
    HOLDS(!rpcmem_alloc2(25, 1, (size_t)1 << 40)); // address-space-exhausted
    HOLDS(!rpcmem_alloc2(25, 1, (size_t)1 << 62)); // address-space-exhausted
    char *large = rpcmem_alloc2(25, 1, (size_t)3 << 30);
    large[((size_t)3 << 30) - 1] = 1;
    rpcmem_free(large);
}

SCENARIO(wrong_pointers_change_nothing)
{
    char *memory = ALLOC(PAGE), local;
    GIVES(-1, rpcmem_to_fd(memory + 64)); // no-fd
    rpcmem_free(memory + 64);             // bad-free
    rpcmem_free(&local);                  // bad-free
    memory[64] = 1;
    rpcmem_free(memory);
    char *next = ALLOC(PAGE);
    rpcmem_free(memory); // double-free
    next[0] = 1;
    rpcmem_free(next);
}

SCENARIO(stale_record)
{
    char *old = ALLOC(PAGE);
    int fd = rpcmem_to_fd(old);
    rpcmem_free(old);
    char *heir = ALLOC(PAGE);
    GIVES(fd, rpcmem_to_fd(heir));
    GIVES(-1, rpcmem_to_fd(old)); // use-after-free
    rpcmem_free(heir);
}

static void leave_quietly(int number)
{
    _exit(number);
}

/* Runs `touch` on freed rpcmem in a child, and returns how the child ended. */
static int end_of(void (*touch)(char *), void (*handler)(int))
{
    if (fork() == 0) {
        prctl(PR_SET_DUMPABLE, 0);
        signal(SIGSEGV, handler);
        char *memory = ALLOC(PAGE);
        rpcmem_free(memory);
        touch(memory);
        _exit(0);
    }
    return waited();
}

static void store(char *freed), measure(char *freed), open_by(char *freed), stray(char *freed);

SCENARIO(touching_freed_rpcmem_is_explained)
{
    GIVES(SIGSEGV, WTERMSIG(end_of(store, SIG_DFL)));
    GIVES(SIGSEGV, WEXITSTATUS(end_of(measure, leave_quietly)));
    GIVES(SIGSEGV, WTERMSIG(end_of(open_by, SIG_DFL)));
    GIVES(SIGSEGV, WTERMSIG(end_of(stray, SIG_DFL)));
    GIVES(SIGSEGV, WEXITSTATUS(end_of(stray, leave_quietly)));
}

static void store(char *freed)
{
    freed[12] = 1; // use-after-free
}

static void measure(char *freed)
{
    HOLDS(strlen(freed) > 9); // use-after-free
}

static void open_by(char *freed)
{
    remote_handle64_open(freed, NULL); // use-after-free
}

static void stray(char *freed)
{
    *(char *)mmap(NULL, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) = !freed;
}

SCENARIO(freed_addresses_are_given_back_in_the_end)
{
    char *first = rpcmem_alloc2(25, 1, (size_t)8 << 30);
    remote_register_buf(first, PAGE, rpcmem_to_fd(first));
    rpcmem_free(first);
    GIVES(0, msync(first, PAGE, MS_ASYNC));
    for (int round = 0; round < 9; round++)
        rpcmem_free(rpcmem_alloc2(25, 1, (size_t)8 << 30));
    GIVES(-1, msync(first, PAGE, MS_ASYNC));
}

SCENARIO(shared_and_copied_arguments_differ)
{
    remote_handle64 handle = probe();
    char *in = ALLOC(PAGE), *out = ALLOC(PAGE), heap_in[256] = {1}, heap_out[256] = {1, 1};
    out[4] = 1;
    GIVES(0, PASS(handle, WRITE_FIRST, in + 1, out + 3, PAGE - 3));
    HOLDS(out[3] == 7 && out[4] == 1);
    GIVES(0, PASS(handle, WRITE_FIRST, heap_in, heap_out, 256));
    HOLDS(heap_out[0] == 7 && heap_out[1] == 0);
    GIVES(0, PASS(handle, SCRIBBLE, in, out, 256));
    GIVES(0, PASS(handle, SCRIBBLE, heap_in, heap_out, 256));
    HOLDS(in[0] == 9 && heap_in[0] == 1);
    GIVES(0, PASS(handle, NOTHING, heap_in, heap_in, 256));
    GIVES(1, heap_in[0]);
    GIVES(0, PASS(handle, NOTHING, NULL, NULL, 0));
    rpcmem_free(in);
    rpcmem_free(out);
    remote_handle64_close(handle);
}

SCENARIO(large_copies_are_findings)
{
    remote_handle64 handle = probe();
    char *in = malloc(4 * MIB), *out = malloc(4 * MIB);
    for (int index = 0; index < 4 * MIB; index++)
        in[index] = (char)(index % 251);
    GIVES(0, PASS(handle, COPY, in, out, 256));
    GIVES(0, PASS(handle, COPY, in, out, 257));     // hidden-copy
    GIVES(0, PASS(handle, COPY, in, out, 4 * MIB)); // hidden-copy
    GIVES(0, memcmp(in, out, 4 * MIB));
    remote_handle64_close(handle);
}

SCENARIO(bad_arguments)
{
    remote_handle64 handle = probe();
    char *memory = ALLOC(100), *freed = ALLOC(PAGE), local[8] = {0};
    rpcmem_free(freed);
    GIVES(AEE_EBADPARM, PASS(handle, COPY, memory + 93, local, 8));        // out-of-bounds
    GIVES(AEE_EBADPARM, PASS(handle, COPY, freed, local, 8));              // use-after-free
    GIVES(AEE_EBADPARM, PASS(handle, COPY, NULL, local, 8));               // bad-argument
    GIVES(AEE_EBADPARM, PASS(handle, COPY, local, (char *)"constant", 8)); // bad-argument
    GIVES(AEE_EBADPARM, PASS(handle, COPY, local, local, SIZE_MAX));      // address-space-exhausted
    GIVES(AEE_EBADPARM, remote_handle64_invoke(handle, 1 << 16, NULL));    // bad-argument
    GIVES(0, PASS(handle, COPY, memory + 92, local, 8));
    rpcmem_free(memory);
    remote_handle64_close(handle);
}

static void use_own_memory(unsigned flags)
{
    remote_handle64 handle = probe();
    struct memfd frame = new_memfd(4 * PAGE, flags);
    char *in = frame.bytes + PAGE, *out = frame.bytes + 2 * PAGE;
    remote_register_buf(in, 2 * PAGE, frame.fd);
    for (char round = 1; round <= 2; round++) {
        memset(in, round, PAGE);
        GIVES(0, PASS(handle, COPY, in, out, PAGE));
        HOLDS(out[0] == round && out[PAGE - 1] == round && out[PAGE] == 0);
    }
    GIVES(0, PASS(handle, WRITE_FIRST, in, out, PAGE));
    HOLDS(out[0] == 7 && out[1] == 2);
    GIVES(0, MAP(frame.fd, frame.bytes, 4 * PAGE));
    frame.bytes[0] = 40;
    GIVES(0, PASS(handle, BUMP_MAPPED, &frame.fd, out, 4));
    GIVES(41, frame.bytes[0]);
    GIVES(0, UNMAP(frame.fd));
    GIVES(flags ? -1 : 0, ftruncate(frame.fd, 0));
    GIVES(0, PASS(handle, COPY, in, out, PAGE));
    GIVES(0, PASS(handle, WRITE_FIRST, in, out, PAGE));
    GIVES(flags ? 4 * PAGE : 0, lseek(frame.fd, 0, SEEK_END));
    remote_register_buf(in, 2 * PAGE, -1);
    remote_handle64_close(handle);
}

SCENARIO(own_memory_that_can_be_sealed)
{
    use_own_memory(MFD_ALLOW_SEALING);
}

SCENARIO(own_memory_that_can_shrink)
{
    use_own_memory(0);
}

SCENARIO(own_memory_can_grow)
{
    remote_handle64 handle = probe();
    for (unsigned flags = 0; flags <= MFD_ALLOW_SEALING; flags += MFD_ALLOW_SEALING) {
        struct memfd frame = new_memfd(PAGE, flags);
        remote_register_buf(frame.bytes, PAGE, frame.fd);
        GIVES(0, ftruncate(frame.fd, 2 * PAGE));
        char *longer = mmap(NULL, 2 * PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, frame.fd, 0);
        remote_register_buf(longer, 2 * PAGE, frame.fd);
        longer[0] = 3;
        GIVES(0, PASS(handle, COPY, frame.bytes, longer + PAGE, PAGE));
        GIVES(3, longer[PAGE]);
        remote_register_buf(frame.bytes, PAGE, -1);
        remote_register_buf(longer, 2 * PAGE, -1);
    }
    remote_handle64_close(handle);
}

SCENARIO(registrations_are_counted_and_the_oldest_decides)
{
    remote_handle64 handle = probe();
    struct memfd frame = new_memfd(2 * PAGE, 0);
    char *bytes = frame.bytes;
    remote_register_buf(NULL, PAGE, frame.fd);
    remote_register_buf(bytes, 0, frame.fd);
    remote_register_buf(bytes, PAGE, frame.fd);
    remote_register_buf_attr(bytes, PAGE, frame.fd, FASTRPC_ATTR_KEEP_MAP);
    remote_register_buf_attr2(bytes, 2 * PAGE, frame.fd, 0);
    remote_register_buf(bytes, PAGE, -1);
    GIVES(AEE_EBADPARM, PASS(handle, COPY, bytes, bytes, 2 * PAGE)); // out-of-bounds
    remote_register_buf(bytes, PAGE, -1);
    GIVES(0, PASS(handle, COPY, bytes, bytes, 2 * PAGE));
    remote_register_buf(bytes, 2 * PAGE, -1);
    remote_register_buf(bytes, 2 * PAGE, -1);             // bad-free
    GIVES(0, PASS(handle, COPY, bytes, bytes, 2 * PAGE)); // hidden-copy
    remote_handle64_close(handle);
}

SCENARIO(rpcmem_may_be_registered_again)
{
    for (int free_first = 0; free_first <= 1; free_first++) {
        char *memory = ALLOC(100);
        remote_register_buf_attr2(memory, 100, rpcmem_to_fd(memory), 0);
        if (free_first)
            rpcmem_free(memory);
        remote_register_buf_attr2(memory, 100, -1, 0);
        if (!free_first)
            rpcmem_free(memory);
    }
}

SCENARIO(deregistering_another_size_aborts)
{
    if (fork() == 0) {
        prctl(PR_SET_DUMPABLE, 0);
        char *memory = ALLOC(PAGE);            // leak
        remote_register_buf(memory, 1024, -1); // bad-free
        _exit(0);
    }
    GIVES(SIGABRT, WTERMSIG(waited()));
}

SCENARIO(registrations_that_lead_nowhere)
{
    remote_handle64 handle = probe();
    struct memfd frame = new_memfd(PAGE, 0);
    char local[8] = {0}, *heap = calloc(1, 8);
    remote_register_buf(heap, 8, 999);
    GIVES(AEE_EBADPARM, PASS(handle, COPY, heap, local, 8)); // bad-argument
    remote_register_buf(heap, 8, -1);
    remote_register_buf(heap, 8, frame.fd);
    GIVES(AEE_EFAILED, PASS(handle, COPY, heap, local, 8)); // bad-argument
    remote_register_buf(heap, 8, -1);
    remote_register_buf(frame.bytes, PAGE, frame.fd);
    close(frame.fd);
    GIVES(AEE_EBADPARM, PASS(handle, COPY, frame.bytes, local, 8)); // bad-argument
    struct memfd heir = new_memfd(PAGE, 0);
    GIVES(frame.fd, heir.fd);
    remote_register_buf(heir.bytes, PAGE, heir.fd);
    remote_register_buf(frame.bytes, PAGE, -1);
    GIVES(0, PASS(handle, COPY, heir.bytes, heir.bytes, PAGE));
    remote_register_buf(heir.bytes, PAGE, -1);
    remote_handle64_close(handle);
}

SCENARIO(registering_reused_numbers_means_the_new_file)
{
    remote_handle64 handle = probe();
    struct memfd old = new_memfd(PAGE, 0), heir = new_memfd(PAGE, 0);
    char *bytes = old.bytes, seen = 0;
    remote_register_buf(bytes, PAGE, old.fd);
    dup2(heir.fd, old.fd);
    mmap(bytes, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, old.fd, 0);
    remote_register_buf(bytes, PAGE, old.fd);
    bytes[0] = 8;
    HOLDS(PASS(handle, COPY, bytes, &seen, 1) == 0 && seen == 8);
    remote_register_buf(bytes, PAGE, -1);
    remote_register_buf(bytes, PAGE, -1);
    remote_handle64_close(handle);
}

SCENARIO(a_placeholder_stands_for_an_fd)
{
    remote_handle64 handle = probe();
    struct memfd frame = new_memfd(2 * PAGE, 0);
    HOLDS(!remote_register_fd(-1, PAGE));     // bad-argument
    HOLDS(!remote_register_fd2(frame.fd, 0)); // bad-argument
    char *placeholder = remote_register_fd(frame.fd, 2 * PAGE);
    frame.bytes[5] = 3;
    GIVES(0, PASS(handle, COPY, placeholder, placeholder + PAGE, PAGE));
    GIVES(3, frame.bytes[PAGE + 5]);
    remote_register_buf(placeholder, 2 * PAGE, -1);
    GIVES(-1, msync(placeholder, PAGE, MS_ASYNC));
    remote_handle64_close(handle);
}

SCENARIO(a_dma_handle_is_the_latest_buffer_with_its_fd)
{
    remote_handle64 handle = probe();
    char *first = ALLOC(PAGE), out[4];
    int fd = rpcmem_to_fd(first);
    GIVES(0, remote_register_dma_handle(fd, PAGE));
    rpcmem_free(first);
    char *second = strcpy(ALLOC(PAGE), "new");
    GIVES(fd, rpcmem_to_fd(second));
    GIVES(0, remote_register_dma_handle(fd, 4));
    remote_arg arguments[] = {BUF(out, 4), {.dma = {fd, 0}}};
    GIVES(0, remote_handle64_invoke(handle, REMOTE_SCALARS_MAKEX(0, COPY, 0, 1, 1, 0), arguments));
    GIVES(0, strcmp(out, "new"));
    rpcmem_free(second);
    remote_handle64_close(handle);
}

SCENARIO(a_dma_handle_serves_one_call)
{
    remote_handle64 handle = probe();
    struct memfd frame = new_memfd(PAGE, 0);
    uint32_t scalars = REMOTE_SCALARS_MAKEX(0, COPY, 0, 1, 1, 0);
    char out[4];
    remote_arg arguments[] = {BUF(out, 4), {.dma = {frame.fd, 8}}};
    strcpy(frame.bytes + 8, "abc");
    GIVES(AEE_EBADPARM, remote_register_dma_handle(-1, 4));               // bad-argument
    GIVES(AEE_EBADPARM, remote_register_dma_handle_attr(frame.fd, 4, 2)); // bad-argument
    GIVES(0, remote_register_dma_handle_attr(frame.fd, 4, FASTRPC_ATTR_NOMAP));
    GIVES(0, remote_handle64_invoke(handle, scalars, arguments));
    GIVES(0, strcmp(out, "abc"));
    GIVES(AEE_EFAILED, remote_handle64_invoke(handle, scalars, arguments)); // bad-argument
    for (int fd = 1000; fd < 1256; fd++)
        GIVES(0, remote_register_dma_handle(fd, 4));
    GIVES(AEE_EINVHANDLE, remote_register_dma_handle(frame.fd, 4)); // bad-argument
    remote_handle64_close(handle);
}
