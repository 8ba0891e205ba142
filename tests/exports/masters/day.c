/* 24 hours in steps of argv[1] ms, with a time that is added up in floating point. With a second
 * argument, each size is the difference of two such times. COUNT is the ticks modulo 256, and each
 * must come in the step where its 40 ms start. Prints the ticks and the drift of the time. */
#include "master.h"

int main(int argc, char **argv)
{
    const long milliseconds = atol(argv[1]);
    void *fmu = start();
    double time = 0.0;
    long now, ticks = 0;

    for (now = 0; now < 86400000L; now += milliseconds) {
        const double next = time + (double)milliseconds / 1000.0;
        small count;

        ticks += ticks * 40 < now + milliseconds;
        if (step(fmu, time, argc > 2 ? next - time : (double)milliseconds / 1000.0) ||
            GET_COUNT(&count) || count != ticks % 256) {
            printf("lost or doubled at %.3f s\n", time);
            return 1;
        }
        time = next;
    }
    printf("%ld %g\n", ticks, time - (double)now / 1000.0);
    return 0;
}
