/* Every form of access. A comment at the end of a line lists the checks that the line must make. */
#include <assert.h>
#include <hexagon_types.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "dsp/runtime/checks.h"

typedef int wide_vector __attribute__((vector_size(512)));
struct small { int words[6]; };
struct large { int words[100]; };
struct __attribute__((packed)) packed { char first; int second; };

static char watched[4096] __attribute__((aligned(512))) = "text";
static char unwatched[1024] __attribute__((aligned(128)));
/* The optimizer cannot tell where these point, or what these hold. */
static void *volatile data = watched, *volatile other = unwatched;
static volatile int one = 1, sink;
void references(void *data, void *misaligned);

static void scalars(void)
{
    sink = *(int8_t *)data;                   // load 1
    sink = *(int64_t *)data;                  // load 8
    ((float *)data)[8] = 1;                   // store 4
    ((__fp16 *)data)[16] = 1;                 // store 2
    sink = ((struct packed *)data)->second;   // load 4
    ((void **)data)[8] = &watched[3];         // store 4
    sink = *(volatile short *)data;           // load 2
    sink = *(int *)other;

    char *odd = (char *)other + 513;
    sink = *(int16_t *)odd;                   // misaligned-load 2
    *(double *)(odd + 3) = 1;                 // misaligned-store 8
    sink = ((struct packed *)odd)->second;
    memcpy((void *)&sink, odd, 4);
}

static void atomics(void)
{
    atomic_int *counter = (atomic_int *)data + 8;
    int expected = 0;
    atomic_store(counter, 1);                              // store 4
    sink = atomic_load(counter);                           // load 4
    atomic_fetch_add(counter, 1);                          // store 4
    atomic_compare_exchange_strong(counter, &expected, 2); // store 4

    int result;
#define DECREMENT(word)                                                                          \
    asm volatile("1: %0 = memw_locked(%2)\n %0 = add(%0, #-1)\n memw_locked(%2, p0) = %0\n"      \
                 "if !p0 jump 1b\n" : "=&r"(result), "+m"(*word) : "r"(word) : "p0")
    DECREMENT((int *)counter);                             // store 4
    assert(result == 1);
}

static void vectors(void)
{
    HVX_Vector v = *(HVX_Vector *)data;             // vector-load 128
    ((HVX_Vector *)data)[1] = v;                    // vector-store 128
    HVX_VectorPair w = *(HVX_VectorPair *)data;     // vector-load 256
    *(HVX_VectorPair *)((char *)data + 128) = w;    // vector-store 256
    v = *(HVX_UVector *)((char *)data + 4);         // load 128
    *(HVX_UVector *)((char *)data + 132) = v;       // store 128
    ((wide_vector *)data)[1] = *(wide_vector *)data; // range-load 512, range-store 512
}

static void misaligned_vectors(void)
{
    unwatched[0] = 7;
    char *off = (char *)other + 4;
    HVX_Vector v = *(HVX_Vector *)off;                       // vector-load 128
    assert(v[0] == 7);
    *(HVX_Vector *)__builtin_assume_aligned(off + 128, 128) = v; // vector-store 128
    assert(unwatched[128] == 7);

    int own[64] __attribute__((aligned(128))) = {9};
    int *inside = own + 1;
    v = *(HVX_Vector *)inside;                               // vector-load 128
    assert(v[0] == 9);
    v = ((HVX_Vector *)own)[one - 1];
    assert(v[0] == 9);
}

static void vectors_in_arrays(void)
{
    int own[96] __attribute__((aligned(128))) = {9, 8};
    HVX_Vector v = *(HVX_Vector *)(own + one);               // vector-load 128
    assert(v[0] == 9);
    v = *(const HVX_Vector *)(unwatched + 4);                // vector-load 128
    assert(v[0] == 7);
    v = ((HVX_Vector *)(own + 1))[one - 1];                  // vector-load 128
    assert(v[0] == 9);
    *(HVX_Vector *)(own + 33) += v;                          // vector-load 128, vector-store 128
    assert(own[32] == 9);
    struct large *large = other;
    HVX_VectorPair w = *(HVX_VectorPair *)(large->words + one); // vector-load 256
    assert(w[0] == 7);
    v = *(HVX_Vector *)(own + 32 * one);
    assert(v[0] == 9);

    /* Every clang makes these unaligned. */
    v = *(HVX_UVector *)(own + one);
    assert(v[0] == 8);
    v = *(HVX_Vector *)&own[one];
    assert(v[0] == 8);
    v = *(HVX_Vector *)&unwatched[4];
    assert(v[0] == 0);
}

__attribute__((noinline)) void take(struct large value)
{
    sink = value.words[one];
}

static void ranges(void)
{
    ((struct small *)data)[2] = *(struct small *)data; // load 24, store 24
    ((struct large *)data)[2] = *(struct large *)data; // memcpy 400
    take(*(struct large *)data);                       // range-load 400
    memcpy((char *)data + 64, other, 8);               // store 8
    memmove(data, other, 5 * one);                     // memmove 5
    memset(data, 0, 3 * one);                          // memset 3
    void *(*volatile copy)(void *, const void *, size_t) = memcpy;
    copy(data, other, 2);                              // memcpy 2
    sink = strlen(data);                               // range-load 5
    sink = memcmp(data, other, 3);                     // range-load 3, range-load 3
    sink = memchr(data, 'x', 100) != NULL;             // range-load 3
    strcpy((char *)data + 64, "ab");                   // range-load 3, range-store 3
    strncpy((char *)data + 64, "ab", 9);               // range-load 3, range-store 9
}

static int ascending(const void *left, const void *right)
{
    return (left > right) - (left < right);
}

static void strings(void)
{
    char text[16] = "abc";
    assert(strnlen(text, 2) == 2);              // range-load 2
    assert(strcmp(text, "ax") < 0);             // range-load 2, range-load 2
    assert(strncmp(text, "abcd", 3) == 0);      // range-load 3, range-load 3
    assert(strchr(text, 'b') == text + 1);      // range-load 2
    assert(strrchr(text, 'a') == text);         // range-load 4
    assert(strstr(text, "ab") == text);         // range-load 3, range-load 2
    free(strdup(text));                         // range-load 4
    strcat(text, "d");                          // range-load 4, range-load 2, range-store 2
    strncat(text, "efg", 1);                    // range-load 5, range-load 1, range-store 2
    assert(strlcat(text, "fgh", 7) == 8);       // range-load 6, range-load 4, range-store 2
    assert(text[3] == 'd' && text[4] == 'e' && text[5] == 'f' && !text[6]);
    assert(strlcpy(text, "wxyz", 3) == 4);      // range-load 5, range-store 3
    assert(text[1] == 'x' && !text[2]);
    assert(sprintf(text, "%d", 12) == 2);       // range-store 3
    assert(snprintf(text, 3, "%d", 5678 * one) == 4); // range-store 3
    assert(text[1] == '6' && !text[2]);
    assert(snprintf(NULL, 0, "%d", 1) == 1);
    qsort(text, 3, 2, ascending);               // range-load 6, range-store 6
}

static void files(void)
{
    char bytes[16] = "abcde";
    FILE *file = tmpfile();
    assert(fwrite(bytes, 1, 5, file) == 5);     // range-load 5
    rewind(file);
    assert(fread(bytes + 8, 2, 4, file) == 2);  // range-store 5
    assert(bytes[11] == 'd');
}

static inline int helper(const int *pointer)
{
    return *pointer; // load 4
}

/* With no checks, the optimizer would drop or merge each of these. */
static void redundant(void)
{
    int *words = (int *)data + 8;
    int unused = words[0]; // load 4
    words[1] = 1;          // store 4
    words[1] = 2;          // store 4
    if (one)
        words[2] = 3;      // store 4
    else
        words[2] = 4;
    sink = helper(words);
    if (one)
        sink = strlen(data); // range-load 5
    else
        sink = strlen(other);
}

int main(void)
{
    for (unsigned offset = 0; offset < sizeof watched; offset += HTPSIM_VECTOR_BYTES)
        htpsim_shadow[(uintptr_t)&watched[offset] / HTPSIM_VECTOR_BYTES] = 0xff;
    scalars();
    atomics();
    vectors();
    misaligned_vectors();
    vectors_in_arrays();
    ranges();
    strings();
    files();
    redundant();
    references(data, (char *)other + 4);
    watched[sink % 8] = watched[9]; /* A variable needs no check. */
}
