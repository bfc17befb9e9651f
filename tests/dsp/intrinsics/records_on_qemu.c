/* Runs each record of standard input, and writes it to standard output. */
#include "bare_hexagon.h"
#include "record.h"

int main(void)
{
    static struct record record;
    static HVX_Vector vtcm[MEMORY_VECTORS];
    while (transfer(SYSTEM_READ, 0, &record, sizeof record)) {
        run_record(&record, vtcm);
        transfer(SYSTEM_WRITE, 1, &record, sizeof record);
    }
    return 0;
}
