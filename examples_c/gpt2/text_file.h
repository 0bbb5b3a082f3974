/* The one place that reads the model's text files, so that all get the same checks. */
#ifndef GPT2_TEXT_FILE_H
#define GPT2_TEXT_FILE_H

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    char *path;
    char *text; /* valid UTF-8 with no byte-order mark; every line ends in LF alone */
    size_t size;
} TextFile;

/* Returns "folder/name". The caller frees it. */
char *path_join(const char *folder, const char *name);

/* True only when the file is not there, as opposed to being unreadable. */
bool text_file_is_absent(const char *folder, const char *name);

TextFile text_file_read(const char *folder, const char *name);
void text_file_free(TextFile *file);

#endif
