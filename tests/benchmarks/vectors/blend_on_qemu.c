/* Reads a count of passes and two images, and writes the images when they have been blended. */
#include "bare_hexagon.h"

int blend_run(unsigned char *images, int size_bytes, int passes);

int main(void)
{
    static _Alignas(128) unsigned char images[1 << 20];
    int passes;
    transfer(SYSTEM_READ, 0, &passes, sizeof passes);
    transfer(SYSTEM_READ, 0, images, sizeof images);
    blend_run(images, sizeof images, passes);
    return !transfer(SYSTEM_WRITE, 1, images, sizeof images);
}
