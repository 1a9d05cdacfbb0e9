// Calls shapes::Box::grow(int, int) 6 times, grow(double) 4 times, and operator< 9 times.
namespace shapes
{

struct Box {
    volatile double size;
    __attribute__((noinline)) void grow(int width, int height)
    {
        size = size + width * height;
    }
    __attribute__((noinline)) void grow(double factor)
    {
        size = size * factor;
    }
    __attribute__((noinline)) bool operator<(const Box &other) const
    {
        return size < other.size;
    }
};

} // namespace shapes

int main(int count, char **)
{
    shapes::Box box{ 1 };
    int smaller = 0;
    for (volatile int i = 0; i < 6; i = i + 1)
        box.grow(i, count);
    for (volatile int i = 0; i < 4; i = i + 1)
        box.grow(1.0 + i);
    for (volatile int i = 0; i < 9; i = i + 1)
        smaller += box < shapes::Box{ 0 };
    return smaller;
}
