#!/bin/sh
# Prints each kernel file that is named, with its local headers inlined, as an item of a C array:
# its name, such as "cpu/norm", and its bytes.
set -eu

inline_headers() {
    awk '
        function copy(path,    line, folder, name) {
            name = path
            sub(/.*\//, "", name)
            if (seen[name]++) return
            folder = substr(path, 1, length(path) - length(name))
            while ((getline line < path) > 0)
                if (line ~ /^#include "/) copy(folder substr(line, 11, length(line) - 11))
                else if (line != "#pragma once") print line
        }
        BEGIN { copy(ARGV[1]) }' "$1"
}

for file in "$@"; do
    printf '{"%s/%s", (const unsigned char[]){\n' "$(basename "$(dirname "$file")")" \
        "$(basename "${file%.*}")"
    inline_headers "$file" | od -An -v -tu1 | sed 's/[0-9][0-9]*/&,/g'
    echo '0}},'
done
