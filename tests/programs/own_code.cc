// Nearly all time and memory are spent inside the standard library. index_words causes about four
// times the CPU time of fill_table, and fill_table allocates the most.
#include <cstdio>
#include <ctime>
#include <map>
#include <string>
#include <vector>

static bool has_used(double milliseconds, std::clock_t start)
{
    return static_cast<double>(std::clock() - start) * 1000 / CLOCKS_PER_SEC >= milliseconds;
}

__attribute__((noinline)) static size_t index_words()
{
    std::map<std::string, int> counts;
    for (std::clock_t start = std::clock(); !has_used(200, start);) {
        for (int i = 0; i < 5000; i++)
            counts[std::to_string(i * 7919 % 1000)]++; // the hot line
    }
    return counts.size();
}

__attribute__((noinline)) static size_t fill_table()
{
    size_t size = 0;
    for (std::clock_t start = std::clock(); !has_used(50, start);) {
        std::vector<long> table;
        for (long i = 0; i < 100000; i++)
            table.push_back(i);
        size += table.size();
    }
    return size;
}

int main()
{
    std::printf("%d\n", index_words() + fill_table() > 0);
}
