// Calls the generated entry function as the DSP's loader would, with a request that may be invalid.

int __tgrt_entry(unsigned long long handle, unsigned scalars, void *remotes);

static int runs;
void counted(int value) { runs++; }

void invoke(int *out, unsigned scalars, const unsigned *request, unsigned size) {
    unsigned long long elapsed;
    unsigned remotes[] = {(unsigned)request, size, (unsigned)&elapsed, sizeof elapsed, 0, 0};
    runs = 0;
    *out = 100 * __tgrt_entry(0, scalars, remotes);
    *out += runs;
}
