/* Calls each method of shapes.idl through its stub, and checks what comes back. */
#include <assert.h>
#include <rpcmem.h>

#include "shapes.h"

#define CALL(method, ...) (puts(#method), shapes_##method(handle, ##__VA_ARGS__))
#define SAME(a, b) (sizeof(a) == sizeof(b) && !memcmp(a, b, sizeof(a)))

static remote_handle64 handle;

static void plain_values(void)
{
    short small = 0;
    double sum = 0;
    color next = RED;
    assert(!CALL(numbers, 1, 1LL << 40, -3, 0.5f, TRUE, GREEN, &small, &sum, &next));
    assert(small == -4 && sum == (double)(1LL << 40) - 0.5 && next == BLUE);

    static point p = {1, 0.5, {2, 3}}, doubled; /* Static, so that their padding is 0. */
    triple t = {1, 2, 3}, reversed;
    assert(!CALL(fixed, &p, t, &doubled, reversed));
    assert(doubled.tag == 2 && doubled.weight == 1 && doubled.xy[1] == 6);
    assert(SAME(reversed, ((triple){3, 2, 1})));

    int count = 10;
    short values[] = {1, 2, 3};
    assert(!CALL(update, &count, values, 3, &p));
    assert(count == 13 && values[2] == 6 && p.weight == 1.5 && p.xy[0] == 2);

    int untouched = 7;
    assert(CALL(fail, 5, &untouched) == 5 && untouched == 7);
    assert(!CALL(nothing));
}

static void sequences_and_strings(void)
{
    float x[] = {1, 2}, y[3];
    assert(!CALL(scale, x, 2, y, 3, 3) && y[0] == 3 && y[1] == 6);
    assert(!shapes_scale(handle, NULL, 0, NULL, 0, 3));

    static const point all[] = {{1, 0.5, {0, 0}}, {2, 0.25, {0, 0}}};
    double weight;
    assert(!CALL(points, all, 2, &weight) && weight == 0.75);

    char greeting[6], shout[8] = "hey";
    assert(!CALL(greet, "ab", greeting, sizeof greeting, shout, sizeof shout));
    assert(!strcmp(greeting, "ababa") && !strcmp(shout, "HEY"));

    int length;
    assert(!CALL(wide, ((_wchar_t[]){0x100, 0x41, 0}), &length) && length == 2);
}

static void nested_sequences(void)
{
    _cstring1_t words[] = {{"to", 3}, {"", 1}};
    char joined[16];
    assert(!CALL(join, words, 2, joined, sizeof joined) && !strcmp(joined, "to/3 /1 "));

    short first[] = {1, 2}, second[] = {3}, first_out[2], second_out[1];
    row rows[] = {{first, 2}, {NULL, 0}, {second, 1}};
    row negated[] = {{first_out, 2}, {NULL, 0}, {second_out, 1}};
    assert(!CALL(negate, rows, 3, negated, 3) && first_out[1] == -2 && second_out[0] == -3);

    char names[2][4];
    layer given[] = {{1, "a", 2, 2, first, 2, GREEN}, {3, "bc", 3, 4, second, 1, BLUE}};
    layer copies[] = {{0, names[0], 4, 0, first_out, 2, RED},
                      {0, names[1], 4, 0, second_out, 1, RED}};
    unsigned char after;
    assert(!CALL(copy_layer, 8, &given[0], &copies[0], &after) && after == 9);
    assert(copies[0].id == 2 && copies[0].shade == GREEN && SAME(first, first_out));
    assert(!CALL(copy_layers, given, 2, copies, 2));
    assert(copies[1].depth == 3 && copies[1].id == 4 && copies[1].shade == BLUE);
    assert(!strcmp(names[1], "bc") && SAME(second, second_out));
}

static void dma_handles(void)
{
    void *source = rpcmem_alloc(RPCMEM_HEAP_ID_SYSTEM, RPCMEM_DEFAULT_FLAGS, 4096);
    void *target = rpcmem_alloc(RPCMEM_HEAP_ID_SYSTEM, RPCMEM_DEFAULT_FLAGS, 8192);
    uint32 offsets;
    assert(!CALL(handles, rpcmem_to_fd(source), 16, 4096, rpcmem_to_fd(target), 32, 8192, &offsets));
    assert(offsets == 16032);
    assert(!shapes_close(handle)); /* Which unmaps them. */
    rpcmem_free(source);
    rpcmem_free(target);
}

static void too_many_buffers(void)
{
    static row rows[254];
    assert(!shapes_negate(handle, rows, 0, NULL, 0));
    assert(shapes_negate(handle, rows, 254, rows, 254) == AEE_EUNSUPPORTED);
}

int main(int count, char **arguments)
{
    int status = shapes_open(count > 1 ? arguments[1] : shapes_URI CDSP_DOMAIN, &handle);
    if (status)
        return status == AEE_ESTUBSKELVERMISMATCH ? 3 : 4;
    plain_values();
    sequences_and_strings();
    nested_sequences();
    too_many_buffers();
    dma_handles();
}
