/* Measures time. */
#ifndef GPT2_CLOCK_H
#define GPT2_CLOCK_H

/* Seconds since some fixed moment. */
double now(void);

#endif
