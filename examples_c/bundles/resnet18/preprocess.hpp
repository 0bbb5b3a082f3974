// What timm does to an image for resnet18.a1_in1k: a bicubic resize of the shorter side to 235
// pixels, a crop of the central 224, and ImageNet's normalisation.
#pragma once

#include "image.hpp"

#include <vector>

// Three planes of 224 rows of 224 values.
std::vector<float> preprocess(const Image &image);
