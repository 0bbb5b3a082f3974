// hello.c in C++: objects free themselves, and failures throw.
#include <iostream>
#include <vector>

#include <tgrt.hpp>

int main() try {
    tgrt::Device cpu("CPU");
    auto x = cpu.array(std::vector<float>{1, 2, 3, 4});
    auto scale = cpu.compile("void scale(float *x, float a, int i) { x[i] *= a; }", "scale");

    // Four groups, spread over the cores. Each is one call, with its own `i`.
    scale.launch({x.size()}, x, 2.5f, tgrt::group_id());

    std::vector<float> y = x.to_vector();
    std::cout << y[0] << ' ' << y[1] << ' ' << y[2] << ' ' << y[3] << '\n'; // 2.5 5 7.5 10
} catch (const tgrt::Error &error) {
    std::cerr << error.status_name() << ": " << error.what() << '\n';
    return 1;
}
