/* unicorn's hook for each block of Thumb code. It counts the instructions of one function's calls. */
#include <stdint.h>

typedef struct {
    int64_t entry, caller, caller_end; /* the function to count, and the one that calls it */
    int64_t base, end;                 /* of the program */
    int64_t running, most;             /* in this call, or -1 in another function; and in any call */
    int64_t halfwords[];               /* the program */
} meter;

/* Whole blocks are counted, so an instruction that its IT condition skips counts too. */
void count_block(void *engine, int64_t address, uint32_t size, meter *m)
{
    const int64_t end = address + size;

    (void)engine;
    if (m->caller <= address && address < m->caller_end) {
        m->most = m->running > m->most ? m->running : m->most;
        m->running = 0;
    } else if (m->running == 0 && address != m->entry) {
        m->running = -1;
    } else if (m->running >= 0 && m->base <= address && end <= m->end) {
        for (; address < end; m->running++) {
            address += m->halfwords[(address - m->base) / 2] >= 0xE800 ? 4 : 2;
        }
    }
}
