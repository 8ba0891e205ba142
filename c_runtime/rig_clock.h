/* The clock of a PC, for the ports that run under POSIX or Windows. Times are in nanoseconds. */
#ifndef RIG_CLOCK_H
#define RIG_CLOCK_H

#include <stdint.h>

uint64_t rig_clock_now(void);

/* A signal may end the sleep early. */
void rig_clock_sleep_until(uint64_t until);

typedef struct {
    uint64_t wall;
    uint64_t processor; /* time that this thread has run */
    long waits;         /* how often it gave up the processor of its own accord, where that is known */
} rig_watch;

void rig_watch_start(rig_watch *watch);

/* The time since the start, unless other programs took nearly all of it: then the thread's own. */
uint64_t rig_watch_stop(const rig_watch *watch);

#endif
