#include "image.hpp"

#include "file.hpp"

#include <string_view>

#define STB_IMAGE_IMPLEMENTATION
#define STBI_FAILURE_USERMSG
#define STBI_ONLY_JPEG
#define STBI_ONLY_PNG
#if __has_include(<stb/stb_image.h>)
#include <stb/stb_image.h>
#else
#error "stb/stb_image.h is missing; install libstb-dev, or your system's package of stb"
#endif

using namespace std::string_view_literals;

// Reads an unsigned integer of `size` bytes, or returns 0 if it would pass the end of `bytes`.
static size_t read_uint(std::string_view bytes, size_t at, size_t size, bool big_endian = true) {
    size_t value = 0;
    for (size_t i = 0; i < size && at + size <= bytes.size(); i++)
        value = value << 8 | static_cast<uint8_t>(bytes[at + (big_endian ? i : size - 1 - i)]);
    return value;
}

// A JPEG's Exif data, if it has any. Each segment is a marker, a length and its contents.
static std::string_view exif(std::string_view file) {
    constexpr size_t start_of_image = 0xFFD8, application_1 = 0xFFE1, start_of_scan = 0xFFDA;
    if (read_uint(file, 0, 2) != start_of_image)
        return {};
    for (size_t at = 2; at + 10 <= file.size(); at += 2 + read_uint(file, at + 2, 2)) {
        if (read_uint(file, at, 2) == start_of_scan)
            break;
        if (read_uint(file, at, 2) == application_1 && file.substr(at + 4, 6) == "Exif\0\0"sv)
            return file.substr(at + 10);
    }
    return {};
}

// Returns the Exif orientation, 1 to 8, which says how to rotate or mirror the stored pixels.
static unsigned orientation(std::string_view exif) {
    constexpr size_t orientation_tag = 0x112, entry_size = 12;
    const auto field = [&](size_t at, size_t size) {
        return read_uint(exif, at, size, exif.substr(0, 2) == "MM");
    };
    const size_t directory = field(4, 4);
    for (size_t i = 0; i < field(directory, 2); i++) {
        const size_t entry = directory + 2 + i * entry_size, value = field(entry + 8, 2);
        if (field(entry, 2) == orientation_tag && value >= 1 && value <= 8)
            return static_cast<unsigned>(value);
    }
    return 1;
}

Image::Image(const std::string &path) : rgba_(nullptr, stbi_image_free) {
    const std::string file = read_file(path);
    rgba_.reset(stbi_load_from_memory(reinterpret_cast<const stbi_uc *>(file.data()),
                                      static_cast<int>(file.size()), &columns_, &rows_, nullptr,
                                      4));
    if (!rgba_) {
        const char *reason = stbi_failure_reason();
        throw std::runtime_error("cannot decode " + path + " (" + (reason ? reason : "damaged") +
                                 "); give a whole JPEG or PNG file");
    }
    orientation_ = orientation(exif(file));
}

std::array<uint8_t, 3> Image::at(int x, int y) const {
    if (transposed())
        std::swap(x, y);
    if (orientation_ == 2 || orientation_ == 3 || orientation_ == 7 || orientation_ == 8)
        x = columns_ - 1 - x;
    if (orientation_ == 3 || orientation_ == 4 || orientation_ == 6 || orientation_ == 7)
        y = rows_ - 1 - y;
    const uint8_t *pixel = rgba_.get() + 4 * (ptrdiff_t{y} * columns_ + x);
    const auto on_white = [&](int value) {
        return static_cast<uint8_t>(255 - ((255 - value) * pixel[3] + 127) / 255);
    };
    return {on_white(pixel[0]), on_white(pixel[1]), on_white(pixel[2])};
}
