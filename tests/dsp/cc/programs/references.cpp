// C++'s own ways to reach memory. The comments are as in accesses.c.
#include <cassert>
#include <hexagon_types.h>
#include <stdexcept>
#include <vector>

namespace {

template <typename First, typename Second> struct Pair {
    First first;
    Second second;
    virtual ~Pair() = default;
    virtual Second get() const
    {
        return second;
    }
};

__attribute__((noinline)) long first_lane(const HVX_Vector &reference)
{
    HVX_Vector v = reference; // vector-load 128
    return v[0];
}

} // namespace

extern "C" void references(void *data, void *misaligned)
{
    assert(first_lane(*static_cast<HVX_Vector *>(misaligned)) == 7);
    std::vector<Pair<char, short>> pairs(3);
    try {
        assert(pairs.at(2).get() == 0);
        pairs.at(3).first = 1;
    } catch (const std::out_of_range &) {
        static_cast<short *>(data)[20] = 1; // store 2
    }
}
