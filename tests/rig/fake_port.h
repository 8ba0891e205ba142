/* A port for tests: the test sets the clock, hands over one frame at a time, and reads the last one sent. */
#include <stdio.h>
#include <stdlib.h>

#include "rig_can.h"
#include "rig_node.h"

#define CHECK(condition)                                                \
    do {                                                                \
        if (!(condition)) {                                             \
            fprintf(stderr, "line %d: not %s\n", __LINE__, #condition); \
            abort();                                                    \
        }                                                               \
    } while (0)

struct rig_port {
    uint64_t now, step_time;
    rig_frame incoming, sent;
    unsigned sends, resets;
};

uint64_t rig_port_now(rig_port *port)
{
    return port->now;
}

bool rig_port_receive(rig_port *port, rig_frame *frame, uint64_t until)
{
    *frame = port->incoming;
    port->incoming.length = 0u;
    if ((frame->length == 0u) && (until > port->now)) {
        port->now = until;
    }
    return frame->length > 0u;
}

/* Whatever the node sends must be intact, and must survive both framings. */
void rig_port_send(rig_port *port, const rig_frame *frame)
{
    rig_can_frame frames[RIG_CAN_MAX_FRAMES];
    uint8_t line[RIG_MAX_SLIP_BYTES];
    const size_t count = rig_slip_encode(frame, line);
    rig_slip slip = {0};

    for (size_t i = 0u; i < count; i++) {
        CHECK(rig_slip_decode(&slip, line[i], &port->sent) == (i == count - 1u));
    }
    CHECK(port->sent.length == frame->length && rig_frame_intact(&port->sent));
    CHECK(rig_can_encode(frame, frames) <= RIG_CAN_MAX_FRAMES);
    port->sends++;
}

void rig_port_start_watch(rig_port *port)
{
    (void)port;
}

uint64_t rig_port_stop_watch(rig_port *port)
{
    return port->step_time;
}

void rig_port_reset(rig_port *port)
{
    port->resets++;
}
