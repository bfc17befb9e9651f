/* Sizes, offsets and signs. The test also compiles this file for a real Hexagon, to compare. */
#define OFFSET __builtin_offsetof

enum small { SMALL = 200 };
enum medium { MEDIUM = -200 };
enum large { LARGE = 1 << 20 };
struct wide { char a; long long b; char c; double d; char e; long double f; void *g; };
struct bits { char a; unsigned b : 3; unsigned long long c : 40; short d : 9; char e; };
struct halves { char a; __fp16 b; _Float16 c; };
struct atomic { char a; _Atomic long long b; };
struct vector { char a; int b __attribute__((vector_size(128))); };
struct short_vector { char a; short b __attribute__((vector_size(8))); };

const int layouts[] = {
    sizeof(enum small), sizeof(enum medium), sizeof(enum large), (char)-1, sizeof(long),
    sizeof(struct wide), _Alignof(struct wide), OFFSET(struct wide, b), OFFSET(struct wide, d),
    OFFSET(struct wide, f), OFFSET(struct wide, g), sizeof(struct bits), OFFSET(struct bits, e),
    sizeof(struct halves), OFFSET(struct atomic, b), OFFSET(struct vector, b),
    OFFSET(struct short_vector, b), sizeof(__WCHAR_TYPE__), sizeof(_Bool), __LDBL_MANT_DIG__,
};
