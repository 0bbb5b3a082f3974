#include <stdio.h>
#include <string.h>

#include "embed.h"
#include "walk.h"

EMBED_TEXT(header_text, "tgrt.h");

static struct function *functions[256];
static unsigned function_count, total_weight;
atomic_ulong total_calls;

void register_function(struct function *function) {
    CHECK(function_count < COUNT(functions));
    functions[function_count++] = function;
    total_weight += function->weight;
}

static bool has_step(const char *name) {
    for (unsigned i = 0; i < function_count; i++) {
        if (strcmp(functions[i]->name, name) == 0) {
            return true;
        }
    }
    return false;
}

void check_every_function_has_a_step(void) {
    unsigned declared = 0;
    char *rest = formatted("%s", header_text);
    for (char *line; (line = strsep(&rest, "\n"));) {
        char *end = strchr(line, '(');
        if (!end || strchr(" /#", *line) || strstr(line, "typedef") || strstr(line, "static")) {
            continue;
        }
        *end = '\0';
        const char *name = strrchr(line, ' ') + 1;
        name += strspn(name, "*");
        if (!has_step(name)) {
            FAIL("%s has no step", name);
        }
        declared++;
    }
    CHECK_EQ(declared, function_count);
}

struct function *function_at(void (*address)(void)) {
    for (unsigned i = 0; i < function_count; i++) {
        if (functions[i]->address == address) {
            return functions[i];
        }
    }
    FAIL("a function with no step was called");
}

struct function *any_function(void) {
    struct function **function = functions;
    for (unsigned left = random_below(total_weight); left >= (*function)->weight; function++) {
        left -= (*function)->weight;
    }
    return *function;
}

static bool can_succeed(const struct function *function) {
    bool has_suitable_device = function->kinds == ANYWHERE;
    for (unsigned i = 0; i < base_count && !has_suitable_device; i++) {
        const tg_device_info *info = &bases[i].under_test.info;
        const bool is_emulator = strcmp(info->name, "DSP:SIM") == 0;
        const char *kind = is_emulator ? "SIM" : info->kind;
        has_suitable_device = strstr(function->kinds, kind);
    }
    return has_suitable_device;
}

struct function *function_still_to_cover(void) {
    for (unsigned i = 0, first = random_below(function_count); i < function_count; i++) {
        struct function *function = functions[(first + i) % function_count];
        if (!function->calls || (!function->successes && can_succeed(function))) {
            return function;
        }
    }
    return NULL;
}

bool should_run_slow_step(void (*address)(void)) {
    return !function_at(address)->successes || one_in(16);
}

void print_functions(bool each) {
    unsigned long successes = 0;
    unsigned functions_succeeded = 0;
    for (unsigned i = 0; i < function_count; i++) {
        const struct function *function = functions[i];
        successes += function->successes;
        functions_succeeded += function->successes > 0;
        if (each) {
            printf("%-28s %8lu calls %8lu succeeded\n", function->name, function->calls + 0,
                   function->successes + 0);
        } else if (!function->successes) {
            printf("%s was only refused, as it needs another kind of device\n", function->name);
        }
    }
    printf("%lu calls, of which %lu succeeded; %u functions, of which %u succeeded\n",
           total_calls + 0, successes, function_count, functions_succeeded);
}
