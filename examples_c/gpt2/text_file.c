#include "text_file.h"

#include "fail.h"
#include "utf8.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Far above any tokenizer's files, but stops short of reading a misnamed weights file. */
enum { MAX_MEBIBYTES = 64 };

char *path_join(const char *folder, const char *name) {
    size_t length = strlen(folder);
    const char *separator = length == 0 || folder[length - 1] == '/' ? "" : "/";
    size_t size = length + strlen(name) + 2;
    char *path = allocate(size, 1);
    snprintf(path, size, "%s%s%s", folder, separator, name);
    return path;
}

bool text_file_is_absent(const char *folder, const char *name) {
    char *path = path_join(folder, name);
    FILE *stream = fopen(path, "rb");
    bool absent = !stream && errno == ENOENT;
    if (stream)
        fclose(stream);
    free(path);
    return absent;
}

static void read_bytes(TextFile *file) {
    FILE *stream = fopen(file->path, "rb");
    if (!stream)
        fail("cannot open %s: %s; MODEL_DIR is a folder that holds model.safetensors, vocab.json, "
             "merges.txt and config.json",
             file->path, strerror(errno));
    size_t capacity = 4096;
    do {
        if (capacity >= (size_t)MAX_MEBIBYTES << 20)
            fail("%s is too large: the limit is %d MiB", file->path, MAX_MEBIBYTES);
        capacity *= 2;
        file->text = realloc(file->text, capacity);
        if (!file->text)
            fail("out of memory");
        file->size += fread(file->text + file->size, 1, capacity - file->size, stream);
    } while (file->size == capacity);
    if (ferror(stream))
        fail("cannot read %s: %s", file->path, strerror(errno));
    fclose(stream);
    file->text[file->size] = '\0';
}

static bool starts_with(const TextFile *file, const char *prefix) {
    return strncmp(file->text, prefix, strlen(prefix)) == 0;
}

static void check_encoding(const TextFile *file) {
    if (strlen(file->text) != file->size)
        fail("%s holds NUL bytes, so it is UTF-16 or not text; save it as UTF-8", file->path);
    size_t valid = utf8_valid_prefix(file->text, file->size);
    if (valid != file->size)
        fail("%s is not UTF-8 at byte %zu; save it as UTF-8", file->path, valid);
}

static void normalise_bom_and_newlines(TextFile *file) {
    const char *from = file->text + (starts_with(file, "\xEF\xBB\xBF") ? 3 : 0);
    char *to = file->text;
    for (; *from; from++) {
        if (*from != '\r')
            *to++ = *from;
        else if (from[1] != '\n')
            *to++ = '\n';
    }
    *to = '\0';
    file->size = (size_t)(to - file->text);
}

TextFile text_file_read(const char *folder, const char *name) {
    TextFile file = {.path = path_join(folder, name)};
    read_bytes(&file);
    check_encoding(&file);
    normalise_bom_and_newlines(&file);
    if (strspn(file.text, " \t\n") == file.size)
        fail("%s is empty; download it again", file.path);
    if (starts_with(&file, "version https://git-lfs"))
        fail("%s is a Git LFS pointer, not the file itself; run `git lfs pull`", file.path);
    if (starts_with(&file, "<!DOCTYPE") || starts_with(&file, "<!doctype"))
        fail("%s is a web page; download the raw file instead", file.path);
    return file;
}

void text_file_free(TextFile *file) {
    free(file->path);
    free(file->text);
}
