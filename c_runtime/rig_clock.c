#define _GNU_SOURCE /* RUSAGE_THREAD */
#include "rig_clock.h"

#define SECOND 1000000000u

#ifdef _WIN32
#include <windows.h>

#define HIGH_RESOLUTION 2u /* CREATE_WAITABLE_TIMER_HIGH_RESOLUTION, since Windows 10 1803 */

uint64_t rig_clock_now(void)
{
    LARGE_INTEGER count, frequency;

    QueryPerformanceCounter(&count);
    QueryPerformanceFrequency(&frequency);
    const uint64_t ticks = (uint64_t)count.QuadPart, rate = (uint64_t)frequency.QuadPart;
    return ticks / rate * SECOND + ticks % rate * SECOND / rate;
}

void rig_clock_sleep_until(uint64_t until)
{
    const uint64_t now = rig_clock_now();

    if (until > now) {
        const HANDLE timer = CreateWaitableTimerExW(NULL, NULL, HIGH_RESOLUTION, TIMER_ALL_ACCESS);
        LARGE_INTEGER relative;

        relative.QuadPart = -(LONGLONG)((until - now + 99u) / 100u);
        if (timer == NULL) {
            Sleep((DWORD)((until - now) / 1000000u));
            return;
        }
        if (SetWaitableTimer(timer, &relative, 0, NULL, NULL, FALSE)) {
            WaitForSingleObject(timer, INFINITE);
        }
        CloseHandle(timer);
    }
}

static void read_usage(rig_watch *watch)
{
    FILETIME created, ended, kernel, user;

    GetThreadTimes(GetCurrentThread(), &created, &ended, &kernel, &user);
    watch->processor = 100u * (((uint64_t)user.dwHighDateTime << 32) | user.dwLowDateTime);
    watch->waits = 0;
}

#else
#include <sys/resource.h>
#include <time.h>

#ifndef RUSAGE_THREAD
#define RUSAGE_THREAD RUSAGE_SELF
#endif

static uint64_t read_clock(clockid_t clock)
{
    struct timespec time;

    clock_gettime(clock, &time);
    return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec;
}

uint64_t rig_clock_now(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

void rig_clock_sleep_until(uint64_t until)
{
    const uint64_t now = rig_clock_now();

    if (until > now) {
#ifdef __APPLE__ /* which has no absolute sleep */
        const struct timespec time = {(time_t)((until - now) / SECOND), (long)((until - now) % SECOND)};
        nanosleep(&time, NULL);
#else
        const struct timespec time = {(time_t)(until / SECOND), (long)(until % SECOND)};
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL);
#endif
    }
}

static void read_usage(rig_watch *watch)
{
    struct rusage usage;

    getrusage(RUSAGE_THREAD, &usage);
    watch->waits = usage.ru_nvcsw;
    watch->processor = read_clock(CLOCK_THREAD_CPUTIME_ID);
}
#endif

void rig_watch_start(rig_watch *watch)
{
    read_usage(watch);
    watch->wall = rig_clock_now();
}

uint64_t rig_watch_stop(const rig_watch *watch)
{
    const uint64_t wall = rig_clock_now() - watch->wall;
    rig_watch end;

    if (wall < 50000u) { /* too short to have been set aside */
        return wall;
    }
    read_usage(&end);
    const uint64_t own = end.processor - watch->processor;
    return ((end.waits == watch->waits) && (own < wall / 20u)) ? own : wall;
}
