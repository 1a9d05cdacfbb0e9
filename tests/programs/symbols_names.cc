// C++ names. Each burn_ms() is 30 ms.
#include <string>
#include <vector>

#include "gauntlet.h"

namespace shapes
{
struct Grid {
    PROFILED void fill(int)
    {
        burn_ms(30);
    }

    PROFILED void fill(const std::string &)
    {
        burn_ms(30);
    }

    // Only one of these two runs, but its row must say which.
    PROFILED void scale(int);
    PROFILED void scale(double);

    __attribute__((always_inline)) void walk()
    {
        burn_ms(30);
    }
};

void Grid::scale(int)
{
    burn_ms(30);
}

void Grid::scale(double)
{
    burn_ms(30);
}

template <typename Items> PROFILED int total(const Items &)
{
    burn_ms(30);
    return 0;
}

namespace
{
ALWAYS_INLINE void tidy(int)
{
    burn_ms(30);
}

ALWAYS_INLINE void tidy(char)
{
    burn_ms(30);
}
} // namespace
} // namespace shapes

int main()
{
    shapes::Grid grid;
    grid.fill(1);
    grid.fill("text");
    grid.scale(2);
    grid.walk();
    shapes::tidy(1);
    shapes::tidy('a');
    return shapes::total(std::vector<int>());
}
