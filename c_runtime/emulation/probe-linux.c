/* The probe's input and output through Linux's system calls, which spares building a C library. */
#include "probe-stream.h"

#if defined(__aarch64__)
enum { READ = 63, WRITE = 64, EXIT = 93 };
#else
enum { READ = 3, WRITE = 4, EXIT = 1 };
#endif

/* An error gives a negative result. */
static long system_call(long number, long first, long second, long third)
{
#if defined(__aarch64__)
    register long n __asm__("x8") = number, a __asm__("x0") = first;
    register long b __asm__("x1") = second, c __asm__("x2") = third;
    __asm__ volatile("svc 0" : "+r"(a) : "r"(n), "r"(b), "r"(c) : "memory");
#elif defined(__arm__)
    register long n __asm__("r7") = number, a __asm__("r0") = first;
    register long b __asm__("r1") = second, c __asm__("r2") = third;
    __asm__ volatile("svc 0" : "+r"(a) : "r"(n), "r"(b), "r"(c) : "memory");
#elif defined(__powerpc__)
    register long n __asm__("r0") = number, a __asm__("r3") = first;
    register long b __asm__("r4") = second, c __asm__("r5") = third;
    __asm__ volatile("sc; bns+ 1f; neg %1, %1; 1:" : "+r"(n), "+r"(a), "+r"(b), "+r"(c) :
        : "memory", "cr0", "ctr", "xer", "r6", "r7", "r8", "r9", "r10", "r11", "r12");
#elif defined(__i386__)
    long a = number;
    __asm__ volatile("int $0x80" : "+a"(a) : "b"(first), "c"(second), "d"(third) : "memory");
#else
#error "No system calls are known for this processor."
#endif
    return a;
}

static size_t transfer(long call, long file, const unsigned char *bytes, size_t size)
{
    size_t done = 0u;

    while (done < size) {
        const long moved = system_call(call, file, (long)(bytes + done), (long)(size - done));
        if (moved <= 0) {
            break;
        }
        done += (size_t)moved;
    }
    return done;
}

size_t stream_read(unsigned char *bytes, size_t size)
{
    return transfer(READ, 0, bytes, size);
}

size_t stream_write(const unsigned char *bytes, size_t size)
{
    return transfer(WRITE, 1, bytes, size);
}

#if defined(__i386__)
__attribute__((force_align_arg_pointer))
#endif
void _start(void)
{
    system_call(EXIT, stream_play(), 0, 0);
}
