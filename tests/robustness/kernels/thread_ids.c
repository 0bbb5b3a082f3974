#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

// Records the thread that runs each group. No group ends until `threads` groups have started, so
// at least that many threads take part. The sleep gives any further threads time to join.
void record_thread(pthread_t *who, atomic_int *started, int threads, int group) {
    who[group] = pthread_self();
    ++*started;
    do {
        usleep(500);
    } while (*started < threads);
}
