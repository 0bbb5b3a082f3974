// Reading a whole file, which may be a pipe.
#pragma once

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>
#include <stdexcept>
#include <string>

inline std::string read_file(const std::string &path) {
    const std::unique_ptr<FILE, int (*)(FILE *)> file(std::fopen(path.c_str(), "rb"), std::fclose);
    std::string bytes;
    char block[16384];
    while (size_t size = file ? std::fread(block, 1, sizeof block, file.get()) : 0) {
        bytes.append(block, size);
        if (bytes.size() >= 1 << 30)
            throw std::runtime_error(path + " is too large: the limit is 1 GiB");
    }
    if (!file || std::ferror(file.get()))
        throw std::runtime_error("cannot read " + path + ": " + std::strerror(errno));
    return bytes;
}
