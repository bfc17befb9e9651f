/* The DSP's side of shapes.idl. */
#include "shapes.h"

#include <ctype.h>

#define UNUSED __attribute__((unused))
#define HANDLE UNUSED remote_handle64 handle

int shapes_open(UNUSED const char *uri, remote_handle64 *handle)
{
    *handle = 0x1122334455;
    return 0;
}

int shapes_close(remote_handle64 handle)
{
    return handle != 0x1122334455;
}

AEEResult shapes_numbers(HANDLE, unsigned char a, int64 b, short c, float d, boolean e, color f,
                         short *small, double *sum, color *next)
{
    *small = (short)(c - a);
    *sum = (double)(a + b + c + e) + d;
    *next = (color)(f + 1);
    return 0;
}

AEEResult shapes_scale(HANDLE, const float *x, int xLen, float *y, int yLen, int factor)
{
    if (yLen < xLen)
        return AEE_EBADPARM;
    for (int index = 0; index < xLen; index++)
        y[index] = x[index] * (float)factor;
    return 0;
}

AEEResult shapes_update(HANDLE, int *count, short *values, int valuesLen, point *p)
{
    *count += valuesLen;
    for (int index = 0; index < valuesLen; index++)
        values[index] *= 2;
    p->weight += p->tag;
    return 0;
}

AEEResult shapes_fixed(HANDLE, const point *p, const triple t, point *doubled, triple reversed)
{
    doubled->tag = p->tag * 2;
    doubled->weight = p->weight * 2;
    for (int index = 0; index < 2; index++)
        doubled->xy[index] = p->xy[index] * 2;
    for (int index = 0; index < CORNERS; index++)
        reversed[index] = t[CORNERS - 1 - index];
    return 0;
}

AEEResult shapes_points(HANDLE, const point *all, int allLen, double *weight)
{
    for (int index = 0; index < allLen; index++)
        *weight += all[index].weight;
    return 0;
}

AEEResult shapes_greet(HANDLE, const char *name, char *greeting, int greetingLen, char *shout,
                       int shoutLen)
{
    /* It fills the room, so the caller's side must add the terminator. */
    for (int index = 0; index < greetingLen; index++)
        greeting[index] = name[(size_t)index % strlen(name)];
    for (int index = 0; index < shoutLen && shout[index]; index++)
        shout[index] = (char)toupper(shout[index]);
    return 0;
}

AEEResult shapes_wide(HANDLE, const _wchar_t *text, int *length)
{
    while (text[*length])
        ++*length;
    return 0;
}

AEEResult shapes_join(HANDLE, const _cstring1_t *words, int wordsLen, char *joined, int joinedLen)
{
    for (int index = 0, used = 0; index < wordsLen && used < joinedLen; index++)
        used += snprintf(joined + used, (size_t)(joinedLen - used), "%s/%d ", words[index].data,
                         words[index].dataLen);
    return 0;
}

AEEResult shapes_negate(HANDLE, const row *rows, int rowsLen, row *negated, UNUSED int negatedLen)
{
    for (int outer = 0; outer < rowsLen; outer++)
        for (int inner = 0; inner < rows[outer].dataLen; inner++)
            negated[outer].data[inner] = -rows[outer].data[inner];
    return 0;
}

static void copy_one(const layer *given, layer *copy)
{
    copy->depth = given->depth;
    copy->id = given->id;
    copy->shade = given->shade;
    snprintf(copy->name, (size_t)copy->nameLen, "%s", given->name);
    for (int index = 0; index < given->valuesLen; index++)
        copy->values[index] = given->values[index];
}

AEEResult shapes_copy_layer(HANDLE, unsigned char before, const layer *given, layer *copy,
                            unsigned char *after)
{
    copy_one(given, copy);
    *after = before + 1;
    return 0;
}

AEEResult shapes_copy_layers(HANDLE, const layer *given, int givenLen, layer *copies,
                             UNUSED int copiesLen)
{
    for (int index = 0; index < givenLen; index++)
        copy_one(&given[index], &copies[index]);
    return 0;
}

AEEResult shapes_handles(HANDLE, int source, uint32 sourceOffset, uint32 sourceLen, int target,
                         uint32 targetOffset, uint32 targetLen, uint32 *offsets)
{
    *offsets = sourceOffset * 1000 + targetOffset;
    return source == target || sourceLen != 4096 || targetLen != 8192;
}

AEEResult shapes_fail(HANDLE, int status, int *untouched)
{
    *untouched = 1;
    return status;
}

AEEResult shapes_nothing(remote_handle64 handle)
{
    return handle != 0x1122334455;
}
