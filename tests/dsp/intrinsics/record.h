/* One use of an intrinsic: what it is given, and what it leaves. `cases.py` has the same layout. */
#include <hexagon_types.h>

enum { MEMORY_VECTORS = 8 };

union operand {
    HVX_VectorPair pair;
    HVX_Vector vector;
    long long double_word;
    int word;
    float single;
};

struct record {
    union operand intrinsic, variant, operands[5], result;
    HVX_Vector memory[MEMORY_VECTORS];
};

/* `cases.py` writes these. `vtcm` holds the record's memory while one runs. */
typedef void use(struct record *record, char *vtcm);
extern use *const uses[];

static inline void run_record(struct record *record, HVX_Vector *vtcm)
{
    for (int i = 0; i < MEMORY_VECTORS; i++)
        ((volatile HVX_Vector *)vtcm)[i] = record->memory[i];
    uses[record->intrinsic.word](record, (char *)vtcm);
    for (int i = 0; i < MEMORY_VECTORS; i++)
        record->memory[i] = ((volatile HVX_Vector *)vtcm)[i];
}
