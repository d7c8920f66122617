// Burns time in each kind of C++ function.
#include "burn.h"

namespace geo
{
template <typename T> struct Mesh {
    SEPARATE void refine(T)
    {
        burn_seconds(0.05);
    }
};

namespace
{
SEPARATE void hidden()
{
    burn_seconds(0.05);
}
} // namespace
} // namespace geo

int main()
{
    geo::Mesh<double>().refine(1);
    geo::hidden();
    auto lambda = []() __attribute__((noinline))
    {
        burn_seconds(0.05);
    };
    lambda();
}
