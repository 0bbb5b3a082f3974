// The log callback.

#include <stdio.h>
#include <unistd.h>

#include "harness.h"

struct messages {
    atomic_int counts[TG_LOG_DEBUG + 1];
    char last_error[512];
};

static void record_message(void *user, uint32_t level, const char *message) {
    struct messages *messages = user;
    messages->counts[level]++;
    if (level == TG_LOG_ERROR) {
        snprintf(messages->last_error, sizeof messages->last_error, "%s", message);
    }
}

static void remove_callback(void *unused) {
    (void)unused;
    tg_set_log_callback(0, NULL, NULL);
}

static void set_for_this_case(uint32_t level, tg_log_callback callback, void *user) {
    CHECK_OK(tg_set_log_callback(level, callback, user));
    defer(remove_callback, NULL);
}

static struct messages *record_messages(uint32_t level) {
    struct messages *messages = scratch(sizeof *messages);
    set_for_this_case(level, record_message, messages);
    return messages;
}

static tg_status log_an_error(void) { return tg_configure("TGRT_NOTHING", NULL); }

CASE(a_log_callback_gets_its_level_and_the_more_severe_ones, ANY_DEVICE) {
    for (uint32_t level = TG_LOG_ERROR; level <= TG_LOG_DEBUG; level++) {
        const struct messages *messages = record_messages(level);
        open_device(device_name);
        CHECK_REFUSED(log_an_error(), "TGRT_NOTHING");
        CHECK_EQ(messages->counts[TG_LOG_ERROR], 1);
        CHECK_TEXT(messages->last_error, tg_last_error());
        CHECK_EQ(messages->counts[TG_LOG_INFO] > 0, level >= TG_LOG_INFO);
    }
}

CASE(a_log_callback_is_not_told_of_timeouts, ANY_DEVICE) {
    const struct messages *messages = record_messages(TG_LOG_ERROR);
    CHECK_STATUS(tg_signal_wait(new_signal(), 1, 0), TG_ERROR_TIMEOUT);
    CHECK_EQ(messages->counts[TG_LOG_ERROR], 0);
}

CASE(a_replaced_or_removed_log_callback_is_not_called, ANY_DEVICE) {
    const struct messages *first = record_messages(TG_LOG_ERROR);
    const struct messages *second = record_messages(TG_LOG_ERROR);
    log_an_error();
    CHECK_OK(tg_set_log_callback(0, NULL, NULL));
    log_an_error();
    CHECK_EQ(first->counts[TG_LOG_ERROR], 0);
    CHECK_EQ(second->counts[TG_LOG_ERROR], 1);
}

CASE(an_unknown_log_level_is_refused_and_keeps_the_callback, ANY_DEVICE) {
    const struct messages *messages = record_messages(TG_LOG_ERROR);
    CHECK_REFUSED(tg_set_log_callback(0, record_message, NULL), "log level 0");
    CHECK_REFUSED(tg_set_log_callback(TG_LOG_DEBUG + 1, record_message, NULL), "log level 5");
    CHECK_EQ(messages->counts[TG_LOG_ERROR], 2);
}

struct reentry {
    int calls;
    tg_status status;
};

static void try_to_remove_itself(void *user, uint32_t level, const char *message) {
    (void)level, (void)message;
    struct reentry *reentry = user;
    reentry->calls++;
    reentry->status = tg_set_log_callback(0, NULL, NULL);
}

CASE(a_log_callback_cannot_remove_itself_and_does_not_recurse, ANY_DEVICE) {
    struct reentry *reentry = scratch(sizeof *reentry);
    set_for_this_case(TG_LOG_ERROR, try_to_remove_itself, reentry);
    CHECK_REFUSED(log_an_error(), "TGRT_NOTHING");
    CHECK_EQ(reentry->calls, 1);
    CHECK_EQ(reentry->status, TG_ERROR_INVALID_ARGUMENT);
}

// The state of a callback that is still running while another thread replaces it.
struct overlap {
    atomic_bool entered, returned;
    struct messages replacement;
};

// The first call returns only after the replacement has received a message.
static void wait_for_replacement(void *user, uint32_t level, const char *message) {
    (void)level, (void)message;
    struct overlap *overlap = user;
    if (!atomic_exchange(&overlap->entered, true)) {
        while (!overlap->replacement.counts[TG_LOG_ERROR]) {
            usleep(100);
        }
        overlap->returned = true;
    }
}

static void replace_or_keep_logging(unsigned index, void *shared) {
    struct overlap *overlap = shared;
    if (index == 0) {
        while (!overlap->entered) {
            usleep(100);
        }
        CHECK_OK(tg_set_log_callback(TG_LOG_ERROR, record_message, &overlap->replacement));
        CHECK(overlap->returned);
    }
    while (!overlap->replacement.counts[TG_LOG_ERROR]) {
        log_an_error();
        usleep(100);
    }
}

CASE(replacing_a_log_callback_waits_for_it_but_other_messages_do_not, ANY_DEVICE) {
    struct overlap *overlap = scratch(sizeof *overlap);
    set_for_this_case(TG_LOG_ERROR, wait_for_replacement, overlap);
    run_threads(3, replace_or_keep_logging, overlap);
}
