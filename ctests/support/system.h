// What the C tests need from the operating system. posix/ and windows/ implement it.
//
// Paths are UTF-8 on Windows, as libtgrt's are. A function that fails ends the current case.

#ifndef SYSTEM_H
#define SYSTEM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Returns page-aligned memory.
void *allocate_pages(size_t size);
void free_pages(void *memory);

// Maps `size + piece` bytes. The first `size` repeat one piece of memory, and the last piece is
// ordinary memory.
void *map_mirrors(size_t size, size_t piece);
void unmap_mirrors(void *start, size_t size, size_t piece);

// Whether `limit_address_space` has an effect here.
bool can_limit_address_space(void);

// Until the case ends, lets the process map only `room` more bytes.
void limit_address_space(size_t room);

// Whether a disassembler is installed. Only Windows may lack one.
bool has_disassembler(void);

// Returns the folder for temporary files, with no separator at its end.
const char *temporary_folder(void);

// Creates an empty temporary file, and returns its path, which lives until the case ends.
char *create_temporary_file(void);

// Writes to a file, creating it if necessary. A gap before `offset` takes no space.
void write_at(const char *path, uint64_t offset, const void *bytes, size_t size);
void resize_file(const char *path, uint64_t size);

// Returns whether the file was removed.
bool delete_file(const char *path);

// These take the `native` handle of a DISK buffer.
char first_byte_of(uint64_t file);
void evict_from_page_cache(uint64_t file);
// Returns how many of the file's first `size` bytes are in the page cache. Windows cannot tell.
size_t cached_bytes(uint64_t file, size_t size);

// Waits up to about two seconds for all other threads to sleep. Closing a device does not block, so
// a worker may still be freeing its objects, which a stand-in driver would report as leaks at exit.
void wait_for_idle_threads(void);

#endif
