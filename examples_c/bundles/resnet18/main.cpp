// Classifies a photo with an exported ResNet-18. See docs/guides/examples.md.
#include "image.hpp"
#include "labels.hpp"
#include "preprocess.hpp"

#include <algorithm>
#include <cstdio>
#include <numeric>
#include <utility>

#include <tgrt.hpp>

static std::vector<float> classify(const std::string &path, std::vector<float> pixels) {
    auto device = tgrt::Device::open_default();
    tgrt::Instance model = device.load_bundle(path).instantiate();
    auto input = model.buffer<float>("image");
    if (input.size() != pixels.size())
        throw std::runtime_error(path + " takes another size of image; use export_resnet18.py");
    input.write(std::exchange(pixels, {})); // Frees the host's copy before the run.
    model.run();
    return model.buffer<float>("output").to_vector();
}

static void print_best(const std::vector<float> &probabilities,
                       const std::vector<std::string> &labels) {
    std::vector<size_t> classes(probabilities.size());
    std::iota(classes.begin(), classes.end(), 0);
    const auto last = classes.begin() + std::min<ptrdiff_t>(classes.end() - classes.begin(), 5);
    std::partial_sort(classes.begin(), last, classes.end(),
                      [&](size_t a, size_t b) { return probabilities[a] > probabilities[b]; });
    classes.erase(last, classes.end());
    for (size_t index : classes) {
        const std::string name = labels.empty() ? "" : "  " + labels[index];
        std::printf("%8.4f%%  %3zu%s\n", 100.0 * probabilities[index], index, name.c_str());
    }
    if (std::fflush(stdout) != 0)
        throw std::runtime_error("cannot write to standard output");
}

int main(int argc, char **argv) try {
    if (argc != 3 && argc != 4) {
        std::fputs("usage: resnet18 BUNDLE IMAGE [LABELS]\n\n"
                   "Prints the five likeliest classes of a JPEG or PNG file.\n"
                   "LABELS is a text file with one name a line, in the order of the classes.\n",
                   stderr);
        return 2;
    }
    std::vector<float> pixels = preprocess(Image(argv[2]));
    const std::vector<float> probabilities = classify(argv[1], std::move(pixels));
    print_best(probabilities, argc == 4 ? read_labels(argv[3], probabilities.size()) : Labels());
} catch (const std::exception &error) {
    std::fprintf(stderr, "resnet18: %s\n", error.what());
    return 1;
}
