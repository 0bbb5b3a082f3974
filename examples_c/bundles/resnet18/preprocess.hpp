// Prepares an image as timm does for resnet18.a1_in1k: a bicubic resize of the shorter side to 235
// pixels, a central 224-pixel crop, and ImageNet's normalisation.
#pragma once

#include "image.hpp"

#include <vector>

// Three planes of 224 rows of 224 values.
std::vector<float> preprocess(const Image &image);
