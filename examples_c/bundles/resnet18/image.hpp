// A JPEG or PNG file as a viewer shows it: upright, in RGB, and on white where it is transparent.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>

class Image {
  public:
    explicit Image(const std::string &path);

    int width() const { return transposed() ? rows_ : columns_; }
    int height() const { return transposed() ? columns_ : rows_; }
    std::array<uint8_t, 3> at(int x, int y) const;

  private:
    bool transposed() const { return orientation_ >= 5; }

    std::unique_ptr<uint8_t, void (*)(void *)> rgba_;
    int columns_ = 0, rows_ = 0; // as stored
    unsigned orientation_ = 1;   // Exif's, from 1 to 8
};
