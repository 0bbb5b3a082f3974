// These use the macros of the preludes in ctests/support/dialects/kernels.

KERNEL append_digit(GLOBAL i32 *number, i32 digit) { *number = *number * 10 + digit; }

KERNEL number_groups(GLOBAL u32 *cells GROUP_PARAMETERS) { cells[GROUP(0)] += 1 + GROUP(0); }
