#include "preprocess.hpp"

#include <algorithm>
#include <cmath>

namespace {

constexpr size_t crop = 224;
constexpr double resized = 235;
constexpr float mean[] = {0.485f, 0.456f, 0.406f}, deviation[] = {0.229f, 0.224f, 0.225f};

using Pixel = std::array<uint8_t, 3>;

// The weights of the consecutive source pixels that contribute to one output pixel, along one axis.
struct Filter {
    int first;
    std::vector<double> weights;

    int end() const { return first + static_cast<int>(weights.size()); }

    // Rounded to bytes after each axis, as Pillow does.
    template <class Source> Pixel apply(Source source) const {
        double sums[3] = {};
        int at = first;
        for (double weight : weights) {
            const Pixel pixel = source(at++);
            for (size_t c = 0; c < 3; c++)
                sums[c] += weight * pixel[c];
        }
        const auto byte = [](double x) { return uint8_t(std::clamp(x + 0.5, 0.0, 255.0)); };
        return {byte(sums[0]), byte(sums[1]), byte(sums[2])};
    }
};

double catmull_rom(double x) {
    x = std::abs(x);
    return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : x < 2 ? ((2.5 - 0.5 * x) * x - 4) * x + 2 : 0;
}

// Returns filters only for the pixels that the crop keeps, so a long, thin image costs no more.
std::vector<Filter> filters(int length, int shorter_side) {
    const double scaled = std::floor(resized * length / shorter_side), step = length / scaled;
    const double margin = std::nearbyint((scaled - crop) / 2);
    // When shrinking, widen the filter to avoid aliasing.
    const double width = std::max(step, 1.0);
    std::vector<Filter> all;
    for (size_t i = 0; i < crop; i++) {
        const double centre = (margin + static_cast<double>(i) + 0.5) * step;
        Filter filter{std::max(static_cast<int>(centre - 2 * width + 0.5), 0), {}};
        double total = 0;
        while (filter.end() < std::min(static_cast<int>(centre + 2 * width + 0.5), length))
            total +=
                filter.weights.emplace_back(catmull_rom((filter.end() + 0.5 - centre) / width));
        // Round the weights to 22 bits as Pillow does, so that every pixel matches timm's.
        for (double &weight : filter.weights)
            weight = std::round(weight / total * 0x1p22) / 0x1p22;
        all.push_back(std::move(filter));
    }
    return all;
}

} // namespace

std::vector<float> preprocess(const Image &image) {
    const int shorter_side = std::min(image.width(), image.height());
    const auto across = filters(image.width(), shorter_side);
    const auto down = filters(image.height(), shorter_side);

    const int top = down.front().first;
    std::vector<Pixel> narrowed;
    for (int y = top; y < down.back().end(); y++)
        for (const Filter &filter : across)
            narrowed.push_back(filter.apply([&](int x) { return image.at(x, y); }));

    std::vector<float> planes(3 * crop * crop);
    for (size_t i = 0; i < crop * crop; i++) {
        const Pixel pixel = down[i / crop].apply(
            [&](int y) { return narrowed[static_cast<size_t>(y - top) * crop + i % crop]; });
        for (size_t c = 0; c < 3; c++)
            planes[c * crop * crop + i] = (pixel[c] / 255.0f - mean[c]) / deviation[c];
    }
    return planes;
}
