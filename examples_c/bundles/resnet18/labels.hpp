// Reads the class names from a text file that has one name on each line.
#pragma once

#include "file.hpp"

#include <algorithm>
#include <vector>

using Labels = std::vector<std::string>;

inline Labels read_labels(const std::string &path, size_t classes) {
    std::string text = read_file(path);
    if (text.find('\0') != text.npos)
        throw std::runtime_error(path + " is not UTF-8 text; save it as that");
    if (text.rfind("\xEF\xBB\xBF", 0) == 0)
        text.erase(0, 3);
    text.erase(text.find_last_not_of(" \t\r\n") + 1);

    Labels labels;
    for (size_t start = 0; start < text.size();) {
        const size_t end = std::min(text.find_first_of("\r\n", start), text.size());
        labels.push_back(text.substr(start, end - start));
        start = end + (text.compare(end, 2, "\r\n") == 0 ? 2 : 1);
    }
    if (labels.size() != classes)
        throw std::runtime_error(path + " has " + std::to_string(labels.size()) +
                                 " lines, but the model has " + std::to_string(classes) +
                                 " classes; give one name a line");
    return labels;
}
