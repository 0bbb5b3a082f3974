// Sends the listener, which serves the DSP's requests to the host, requests that a working DSP
// would never make. The listener must refuse them and keep running.

#include <stdio.h>
#include <unistd.h>

#include "host.h"

static struct remote_arg text(const char *text) {
    return (struct remote_arg){(void *)text, strlen(text) + 1};
}

static int ask_to_open(const char *name, const char *mode, uint32_t *file) {
    uint32_t sizes[] = {sizeof "ADSP_LIBRARY_PATH", 2, strlen(name) + 1, strlen(mode) + 1};
    return dsp_sim_ask("apps_std", FOPEN,
                       (struct remote_arg[]){{sizes, sizeof sizes},
                                             text("ADSP_LIBRARY_PATH"),
                                             text(";"),
                                             text(name),
                                             text(mode),
                                             {file, 4}});
}

static int ask_for_status(const char *name, uint64_t *status) {
    uint32_t in[] = {METHOD(STAT), strlen(name) + 1};
    return dsp_sim_ask("apps_std", STAT,
                       (struct remote_arg[]){{in, 8}, text(name), {status, 8 * STAT_WORDS}});
}

static int ask_to_read(uint32_t file, uint32_t claimed_size, struct remote_arg to) {
    uint32_t in[] = {file, claimed_size}, out[2];
    return dsp_sim_ask("apps_std", FREAD, (struct remote_arg[]){{in, 8}, {out, 8}, to});
}

static int ask_to_close(uint32_t file) {
    return dsp_sim_ask("apps_std", FCLOSE, &(struct remote_arg){&file, 4});
}

static void check_served(const char *name, const char *contents) {
    uint32_t file;
    uint64_t status[STAT_WORDS];
    char bytes[32] = "";
    CHECK_EQ(ask_for_status(name, status), 0);
    CHECK_EQ(status[STAT_SIZE], strlen(contents));
    CHECK_EQ(ask_to_open(name, "r", &file), 0);
    CHECK_EQ(ask_to_read(file, 31, (struct remote_arg){bytes, 31}), 0);
    CHECK_TEXT(bytes, contents);
    CHECK_EQ(ask_to_close(file), 0);
}

static uint64_t sessions_at_start;

static void start_serving(void) {
    open_tested_device();
    make_file("inside.so", "inside");
    sessions_at_start = dsp_sim_counts().sessions;
}

static void check_still_serving(void) {
    check_served("inside.so", "inside");
    check_dsp_works();
    CHECK_EQ(dsp_sim_counts().sessions, sessions_at_start);
}

CASE(the_listener_serves_no_file_outside_its_folders, ANY_DEVICE) {
    start_serving();
    make_file("../outside.so", "outside");
    make_file("../libraries-too.so", "outside");
    unlink(fixture_path("link.so"));
    unlink(fixture_path("up"));
    CHECK(!symlink("../outside.so", fixture_path("link.so")) && !symlink("..", fixture_path("up")));
    const int parent = strrchr(library_folder, '/') - library_folder;
    const char *names[] = {"../outside.so",
                           "./../outside.so",
                           "link.so",
                           "up/outside.so",
                           fixture_path("../outside.so"),
                           fixture_path("link.so"),
                           formatted("%.*s/outside.so", parent, library_folder),
                           formatted("%s-too.so", library_folder)};
    for (size_t i = 0; i < COUNT(names); i++) {
        uint32_t file;
        uint64_t status[STAT_WORDS];
        CHECK_EQ(access(*names[i] == '/' ? names[i] : fixture_path(names[i]), R_OK), 0);
        if (!ask_to_open(names[i], "r", &file) || !ask_for_status(names[i], status)) {
            FAIL("%s was served", names[i]);
        }
    }
    check_served(fixture_path("inside.so"), "inside");
    check_still_serving();
}

CASE(the_listener_opens_nothing_for_writing, ANY_DEVICE) {
    start_serving();
    const char *modes[] = {"w", "a", "r+", "rb+"};
    for (size_t i = 0; i < COUNT(modes); i++) {
        uint32_t file;
        CHECK(ask_to_open("inside.so", modes[i], &file) && ask_to_open("new.so", modes[i], &file));
    }
    CHECK(access(fixture_path("new.so"), F_OK));
    check_still_serving();
}

CASE(the_listener_refuses_the_hosts_own_descriptors, ANY_DEVICE) {
    start_serving();
    FILE *own = fopen(fixture_path("inside.so"), "re");
    char bytes[8] = "";
    CHECK(own && ask_to_read(fileno(own), 7, (struct remote_arg){bytes, 7}));
    CHECK(ask_to_close(fileno(own)));
    CHECK(fgets(bytes, sizeof bytes, own) && !fclose(own));
    CHECK_TEXT(bytes, "inside");
    check_still_serving();
}

CASE(the_listener_refuses_malformed_requests, ANY_DEVICE) {
    start_serving();
    uint32_t file;
    CHECK_EQ(ask_to_open("inside.so", "r", &file), 0);
    // A read of 4 bytes: the in-buffer's size, padding, the in-buffer (file and length), and the
    // sizes of two out-buffers.
    const uint32_t valid[] = {8, 0, file, 4, 8, 4};
    CHECK_EQ(dsp_sim_ask_raw("apps_std", FREAD, valid, sizeof valid), 0);
    for (size_t size = 0; size < sizeof valid; size++) {
        CHECK(dsp_sim_ask_raw("apps_std", FREAD, valid, size));
    }
    const uint32_t invalid[][6] = {
        {UINT32_MAX, 0, file, 4, 8, 4}, {INT32_MAX, 0, file, 4, 8, 4},
        {8, 0, file, 5, 8, 4},          {8, 0, file, UINT32_MAX, 8, UINT32_MAX},
        {8, 0, file, 4, 4, 4},          {8, 0, file, 4, UINT32_MAX, 4},
        {8, 0, file + 1, 4, 8, 4},      {8, 0, UINT32_MAX, 4, 8, 4}};
    for (size_t i = 0; i < COUNT(invalid); i++) {
        if (!dsp_sim_ask_raw("apps_std", FREAD, invalid[i], sizeof invalid[i])) {
            FAIL("request %zu was served", i);
        }
    }
    const uint32_t scalars[] = {SCALARS(4, 255, 255), SCALARS(4, 0, 0), SCALARS(4, 1, 1), FREAD | 1,
                                SCALARS(30, 1, 2),    UINT32_MAX};
    for (size_t i = 0; i < COUNT(scalars); i++) {
        CHECK(dsp_sim_ask_raw("apps_std", scalars[i], valid, sizeof valid));
    }
    CHECK(dsp_sim_ask_raw("apps_std", FOPEN, random_bytes(MIB, 1), MIB));
    CHECK(dsp_sim_ask_raw("apps_unheard_of", FREAD, valid, sizeof valid));
    // The file is left open, for the session to close.
    check_still_serving();
}

CASE(the_listener_refuses_names_that_are_not_whole_strings, ANY_DEVICE) {
    start_serving();
    const struct remote_arg names[] = {{"inside.so", 9}, {"inside.so\0x", 12}, {"", 1}, {"", 0}};
    for (size_t i = 0; i < COUNT(names); i++) {
        uint32_t in[] = {METHOD(STAT), names[i].size};
        uint64_t out[STAT_WORDS];
        if (!dsp_sim_ask("apps_std", STAT,
                         (struct remote_arg[]){{in, 8}, names[i], {out, sizeof out}})) {
            FAIL("name %zu was served", i);
        }
    }
    check_still_serving();
}

CASE(the_listener_refuses_invalid_map_and_unmap_requests, ANY_DEVICE) {
    start_serving();
    const uint64_t requests[][4] = {
        {0, ADD_PAGES, 0, 0}, {0, ADD_PAGES, 0, 4 * GIB}, {0, ADD_PAGES, 0, UINT64_MAX},
        {0, 4, 0, 4 * KIB},   {0, 8, 0, 4 * KIB},         {0, UINT32_MAX, 0, 4 * KIB}};
    uint64_t addresses[2], never_given[] = {0xe0000000, 4 * KIB};
    for (size_t i = 0; i < COUNT(requests); i++) {
        CHECK(dsp_sim_ask("apps_mem", REQUEST_MAP,
                          (struct remote_arg[]){{(void *)requests[i], 32}, {addresses, 16}}));
    }
    CHECK(dsp_sim_ask("apps_mem", REQUEST_UNMAP, &(struct remote_arg){never_given, 16}));
    check_still_serving();
}
