// Runs every case, or the one named on the command line.

#include "cases.h"

#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static struct {
    const char *name;
    void (*body)(void);
} cases[128];
static size_t count;

void add_case(const char *name, void (*body)(void)) {
    CHECK(count < sizeof cases / sizeof *cases);
    cases[count].name = name;
    cases[count++].body = body;
}

void check(bool holds, const char *what, const char *file, int line) {
    if (!holds) {
        printf("%s:%d: failed: %s\n", file, line, what);
        _exit(1);
    }
}

// What has been written to standard error since the last call.
static const char *new_reports(void) {
    static char text[8192];
    static off_t bytes_read;
    ssize_t size = pread(STDERR_FILENO, text, sizeof text - 1, bytes_read);
    CHECK(size >= 0);
    bytes_read += size;
    text[size] = 0;
    return text;
}

void expect(unsigned status, unsigned expected_status, const char *start, const char *text,
            const char *what, const char *file, int line) {
    const char *reports = new_reports();
    bool reported = start ? strstr(reports, start) == reports && strstr(reports, text) : !*reports;
    if (status != expected_status || !reported)
        printf("status %u, expected %u; reports: %s\n", status, expected_status, reports);
    check(status == expected_status && reported, what, file, line);
}

static int run(void (*body)(void), void (*end)(int)) {
    pid_t child = fork();
    CHECK(child >= 0);
    if (child == 0) {
        alarm(40);
        body();
        end(0);
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child);
    return status;
}

int in_child(void (*body)(void)) { return run(body, exit); }

char *read_file(const char *path) {
    enum { LIMIT = 1 << 20 };
    FILE *file = fopen(path, "rb");
    char *bytes = calloc(LIMIT, 1);
    CHECK(file && bytes && fread(bytes, 1, LIMIT, file) < LIMIT);
    fclose(file);
    return bytes;
}

int main(int argc, char **argv) {
    setbuf(stdout, NULL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    // Queued work then starts after one to four minutes, unless something waits for it.
    setenv("TGRT_SIM_DELAY_US", "240000000", 1);
    int ran = 0, failed = 0;
    for (size_t i = 0; i < count; i++) {
        if (argc > 1 && strcmp(argv[1], cases[i].name) != 0)
            continue;
        CHECK(dup2(memfd_create("reports", 0), STDERR_FILENO) == STDERR_FILENO);
        // Cases do not free their objects, so they use _exit to skip the leak report.
        int status = run(cases[i].body, _exit);
        if (status != 0)
            printf("%s: wait status %#x\n", cases[i].name, status);
        ran++;
        failed += status != 0;
    }
    return ran == 0 || failed > 0;
}
