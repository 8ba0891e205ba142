/* The port for a node inside the rig's own process. The link is a queue in memory. */
#include <string.h>

#include "rig_clock.h"
#include "rig_node.h"

#ifdef _WIN32
#define EXPORTED __declspec(dllexport)
#else
#define EXPORTED
#endif

#define QUEUE_FRAMES (4u * RIG_HISTORY_STEPS)

struct rig_port {
    rig_node node;
    rig_watch watch;
    rig_frame to_node; /* empty if its length is 0 */
    rig_frame to_rig[QUEUE_FRAMES];
    unsigned written, read;
};

uint64_t rig_port_now(rig_port *port)
{
    (void)port;
    return rig_clock_now();
}

bool rig_port_receive(rig_port *port, rig_frame *frame, uint64_t until)
{
    if (port->to_node.length == 0u) {
        rig_clock_sleep_until(until);
        return false;
    }
    *frame = port->to_node;
    port->to_node.length = 0u;
    return true;
}

void rig_port_send(rig_port *port, const rig_frame *frame)
{
    if (port->written - port->read < QUEUE_FRAMES) {
        port->to_rig[port->written++ % QUEUE_FRAMES] = *frame;
    }
}

void rig_port_start_watch(rig_port *port)
{
    rig_watch_start(&port->watch);
}

uint64_t rig_port_stop_watch(rig_port *port)
{
    return rig_watch_stop(&port->watch);
}

void rig_port_reset(rig_port *port)
{
    (void)port;
}

/* What the rig calls. It owns the port, which starts as all zeros. */

EXPORTED size_t rig_host_size(void)
{
    return sizeof(rig_port);
}

EXPORTED uint64_t rig_host_now(void)
{
    return rig_clock_now();
}

EXPORTED void rig_host_open(rig_port *port)
{
    rig_node_init(&port->node, port);
}

EXPORTED void rig_host_send(rig_port *port, const char *bytes, size_t length)
{
    if (length <= RIG_MAX_FRAME_BYTES) {
        memcpy(port->to_node.bytes, bytes, length);
        port->to_node.length = length;
        rig_node_poll(&port->node, 0u);
    }
}

/* Run the node's loop until it has sent a frame, or until `until`. Returns the frame's length, or 0. */
EXPORTED size_t rig_host_receive(rig_port *port, char *bytes, uint64_t until)
{
    if (port->read == port->written) {
        rig_node_poll(&port->node, until);
    }
    if (port->read == port->written) {
        return 0u;
    }
    const rig_frame *const frame = &port->to_rig[port->read++ % QUEUE_FRAMES];
    memcpy(bytes, frame->bytes, frame->length);
    return frame->length;
}
