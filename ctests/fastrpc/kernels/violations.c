// Kernels that misuse the DSP's system functions. `descriptor` is the ION descriptor of `word`.

void *HAP_mmap(void *address, int size, int access, int flags, int descriptor, long offset);
int HAP_munmap(void *address, int size);
int HAP_power_set(void *context, void *request);

void map_another(int *word, int descriptor) { HAP_mmap(0, 4, 3, 0, descriptor + 1, 0); }

void unmap_a_part(int *word, int descriptor) { HAP_munmap(word, 1); }

void vote_for_nothing(int *word, int descriptor) { HAP_power_set(0, word); }
