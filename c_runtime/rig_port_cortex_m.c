/*
 * The node on a bare Cortex-M, with its start-up code. It needs a free-running timer and a UART.
 *
 * The board is Arm's MPS2 with the AN386 image, which QEMU emulates. For another, change the part
 * marked "The board" and the memory in rig_cortex_m.ld.
 */
#include "rig_node.h"

#define REGISTER(address) (*(volatile uint32_t *)(address))

/* The board */

#define CLOCK_HZ 25000000u
#define BAUD 115200u
#define UART_RECEIVE_IRQ 0u

#define TIMER_CONTROL REGISTER(0x40000000u)
#define TIMER_VALUE REGISTER(0x40000004u)
#define TIMER_RELOAD REGISTER(0x40000008u)
#define UART_DATA REGISTER(0x40004000u)
#define UART_STATE REGISTER(0x40004004u)
#define UART_CONTROL REGISTER(0x40004008u)
#define UART_CLEAR_INTERRUPT REGISTER(0x4000400Cu)
#define UART_DIVIDER REGISTER(0x40004010u)
#define UART_TRANSMIT 1u
#define UART_RECEIVE 2u
#define UART_RECEIVE_INTERRUPT 8u

static void board_start(void)
{
    TIMER_RELOAD = UINT32_MAX;
    TIMER_VALUE = UINT32_MAX;
    TIMER_CONTROL = 1u;
    UART_DIVIDER = CLOCK_HZ / BAUD;
    UART_CONTROL = UART_TRANSMIT | UART_RECEIVE | UART_RECEIVE_INTERRUPT;
}

/* Counts up at CLOCK_HZ, and wraps around. */
static uint32_t board_ticks(void)
{
    return ~TIMER_VALUE;
}

static bool board_read(uint8_t *byte)
{
    UART_CLEAR_INTERRUPT = UART_RECEIVE;
    if ((UART_STATE & UART_RECEIVE) == 0u) {
        return false;
    }
    *byte = (uint8_t)UART_DATA;
    return true;
}

static void board_write(uint8_t byte)
{
    while ((UART_STATE & UART_TRANSMIT) != 0u) {
    }
    UART_DATA = byte;
}

/* Any Cortex-M */

#define SYSTICK_CONTROL REGISTER(0xE000E010u)
#define SYSTICK_RELOAD REGISTER(0xE000E014u)
#define ENABLE_INTERRUPTS(irq) REGISTER(0xE000E100u + 4u * ((irq) / 32u))
#define RESET_CONTROL REGISTER(0xE000ED0Cu)
#define COPROCESSOR_ACCESS REGISTER(0xE000ED88u)

#define SECOND 1000000000u
#define QUEUE_BYTES 1024u

struct rig_port {
    uint64_t ticks;
    uint32_t watch;
    rig_slip slip;
    volatile uint8_t queue[QUEUE_BYTES]; /* filled by the interrupt */
    volatile uint32_t written, read;
};

static rig_port the_port;

static uint64_t nanoseconds(uint64_t ticks)
{
    return ticks / CLOCK_HZ * SECOND + ticks % CLOCK_HZ * SECOND / CLOCK_HZ;
}

/* The loop calls this far more often than the timer wraps. */
uint64_t rig_port_now(rig_port *port)
{
    port->ticks += (uint32_t)(board_ticks() - (uint32_t)port->ticks);
    return nanoseconds(port->ticks);
}

bool rig_port_receive(rig_port *port, rig_frame *frame, uint64_t until)
{
    for (;;) {
        while (port->read != port->written) {
            const uint8_t byte = port->queue[port->read % QUEUE_BYTES];

            port->read++;
            if (rig_slip_decode(&port->slip, byte, frame)) {
                return true;
            }
        }
        if (rig_port_now(port) >= until) {
            return false;
        }
        /* Masked, so that no byte can come between the test and the sleep. It still ends the sleep. */
        __asm__ volatile("cpsid i" ::: "memory");
        if (port->read == port->written) {
            __asm__ volatile("wfi");
        }
        __asm__ volatile("cpsie i" ::: "memory");
    }
}

void rig_port_send(rig_port *port, const rig_frame *frame)
{
    uint8_t line[RIG_MAX_SLIP_BYTES];
    const size_t count = rig_slip_encode(frame, line);

    (void)port;
    for (size_t i = 0u; i < count; i++) {
        board_write(line[i]);
    }
}

void rig_port_start_watch(rig_port *port)
{
    port->watch = board_ticks();
}

uint64_t rig_port_stop_watch(rig_port *port)
{
    return nanoseconds((uint32_t)(board_ticks() - port->watch));
}

static void halt(void)
{
    for (;;) {
        __asm__ volatile("wfi");
    }
}

void rig_port_reset(rig_port *port)
{
    (void)port;
    RESET_CONTROL = 0x05FA0004u; /* the key, and SYSRESETREQ */
    halt();
}

static void on_receive(void)
{
    uint8_t byte;

    while (board_read(&byte)) {
        if (the_port.written - the_port.read < QUEUE_BYTES) {
            the_port.queue[the_port.written % QUEUE_BYTES] = byte;
            the_port.written++;
        }
    }
}

/* It only ends the sleep, every millisecond, so that deadlines are noticed. */
static void on_systick(void)
{
}

/* Not inlined, since it may use the floating-point unit from its first instruction. */
__attribute__((noinline)) static void run(void)
{
    static rig_node node;

    board_start();
    ENABLE_INTERRUPTS(UART_RECEIVE_IRQ) = 1u << (UART_RECEIVE_IRQ % 32u);
    SYSTICK_RELOAD = CLOCK_HZ / 1000u - 1u;
    SYSTICK_CONTROL = 7u; /* on, with its interrupt, at the processor's clock */
    rig_node_init(&node, &the_port);
    for (;;) {
        rig_node_poll(&node, RIG_NEVER);
    }
}

extern uint32_t rig_data_image[], rig_data_start[], rig_data_end[], rig_zeros_start[], rig_zeros_end[];

void rig_on_reset(void);

void rig_on_reset(void)
{
    const uint32_t *image = rig_data_image;

    for (volatile uint32_t *word = rig_data_start; word != rig_data_end; word++) {
        *word = *image++;
    }
    for (volatile uint32_t *word = rig_zeros_start; word != rig_zeros_end; word++) {
        *word = 0u;
    }
#ifdef __ARM_FP
    COPROCESSOR_ACCESS |= 0xFu << 20;
    __asm__ volatile("dsb\n\tisb" ::: "memory");
#endif
    run();
}

/* From exception 1: the linker puts the stack pointer first. After a fault the rig finds the node silent. */
__attribute__((section(".vectors"), used)) static void (*const vectors[])(void) = {
    rig_on_reset, halt, halt, halt, halt, halt, [14] = on_systick, [15u + UART_RECEIVE_IRQ] = on_receive,
};
