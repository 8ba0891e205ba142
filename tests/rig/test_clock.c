/* The PC's clock. Only lower bounds are checked, since a busy computer keeps no upper ones. */
#include "rig_clock.h"

#define MS 1000000u

int main(void)
{
    rig_watch watch;
    const uint64_t start = rig_clock_now();
    unsigned sleeps = 0u;

    while (rig_clock_now() < start + 20u * MS) {
        rig_clock_sleep_until(start + 20u * MS);
        sleeps++;
    }
    rig_clock_sleep_until(0u); /* in the past, so it returns */

    rig_watch_start(&watch);
    for (uint64_t until = rig_clock_now() + 100u * MS; rig_clock_now() < until;) {
    }
    return (sleeps < 10u && rig_watch_stop(&watch) > 0u) ? 0 : 1;
}
