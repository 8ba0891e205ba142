#include "rig_node.h"

void rig_node_init(rig_node *node, rig_port *port)
{
    node->port = port;
    node->running = false;
    node->period = 0u;
}

/* Run the next step. Without `input` it is a lost sample. */
static void run_step(rig_node *node, const uint8_t *input, bool answer)
{
    static const uint8_t lost_sample[RIG_INPUT_BYTES] = {0u};
    rig_frame frame;
    uint8_t *const payload = &frame.bytes[RIG_HEADER_BYTES];

    rig_model_set_input(&node->model, (input != NULL) ? input : lost_sample);
    rig_port_start_watch(node->port);
    rig_model_step(&node->model);
    const uint64_t took = rig_port_stop_watch(node->port);

    node->history = (node->history << 1) | ((input != NULL) ? 1u : 0u);
    node->lost += (input != NULL) ? 0u : 1u;
    if (answer) {
        rig_put(&payload[RIG_ORIGIN_AT], 4u, node->origin);
        rig_put(&payload[RIG_LOST_AT], 4u, node->lost);
        rig_put(&payload[RIG_HISTORY_AT], 4u, node->history);
        rig_put(&payload[RIG_STEP_TIME_AT], 4u, (took < UINT32_MAX) ? took : UINT32_MAX);
        rig_model_get_output(&node->model, &payload[RIG_STATUS_BYTES]);
        rig_frame_seal(&frame, RIG_ANSWER, node->next, RIG_ANSWER_BYTES);
        rig_port_send(node->port, &frame);
    }
    node->next++;
}

static void take_input(rig_node *node, uint32_t step, const uint8_t *input)
{
    if (node->running && ((uint32_t)(step - node->next) > (uint32_t)INT32_MAX)) {
        return; /* its step has run: it is late, or a duplicate */
    }
    if (!node->running || ((uint32_t)(step - node->next) > RIG_MAX_GAP)) {
        rig_model_start(&node->model);
        node->running = true;
        node->next = step;
        node->origin = step;
        node->lost = 0u;
        node->history = 0u;
    }
    node->input_time = rig_port_now(node->port);
    node->input_step = step;
    while (node->next != step) {
        /* After a long gap, an answer to each step would flood the link. */
        run_step(node, NULL, (uint32_t)(step - node->next) < RIG_HISTORY_STEPS);
    }
    run_step(node, input, true);
}

static void send_identity(rig_node *node, uint32_t step)
{
    rig_frame frame;

    rig_put(&frame.bytes[RIG_HEADER_BYTES], 4u, RIG_HASH);
    rig_frame_seal(&frame, RIG_IDENTITY, step, RIG_IDENTITY_BYTES);
    rig_port_send(node->port, &frame);
}

static void take_frame(rig_node *node, const rig_frame *frame)
{
    const uint8_t kind = frame->bytes[1];
    const uint32_t step = rig_get32(&frame->bytes[2]);
    const uint8_t *const payload = &frame->bytes[RIG_HEADER_BYTES];
    const size_t size = frame->length - RIG_HEADER_BYTES - RIG_CRC_BYTES;

    if (frame->bytes[0] != RIG_VERSION) {
        if (kind == RIG_START) {
            send_identity(node, step); /* which tells the rig our version */
        }
    } else if ((kind == RIG_INPUT) && (size == RIG_INPUT_BYTES)) {
        take_input(node, step, payload);
    } else if (((kind == RIG_START) || (kind == RIG_PACE)) && (size == RIG_PACE_BYTES)) {
        node->period = (uint64_t)rig_get32(&payload[0]) * 1000u;
        node->grace = (uint64_t)rig_get32(&payload[4]) * 1000u;
        if (kind == RIG_START) {
            node->running = false;
            send_identity(node, step);
        }
    } else if ((kind == RIG_RESET) && (size == 0u)) {
        rig_port_reset(node->port);
        rig_node_init(node, node->port);
    }
}

static uint64_t next_deadline(const rig_node *node)
{
    if (!node->running || (node->period == 0u)) {
        return RIG_NEVER;
    }
    return node->input_time + (uint32_t)(node->next - node->input_step) * node->period + node->grace;
}

void rig_node_poll(rig_node *node, uint64_t until)
{
    const uint64_t deadline = next_deadline(node);
    /* Read before looking at the link, so that an input is never given up while it waits in a buffer. */
    const bool overdue = rig_port_now(node->port) >= deadline;
    rig_frame frame;

    if (rig_port_receive(node->port, &frame, (deadline < until) ? deadline : until) && rig_frame_intact(&frame)) {
        take_frame(node, &frame);
    } else if (overdue) {
        run_step(node, NULL, true);
    }
}
