#include "rig_node.h"

/* Whoever tuned the model, the rig or a calibration tool, it shows here. */
static void notice_params(rig_node *node)
{
    rig_model_get_params(node->params);
    const uint32_t fingerprint = rig_crc32(node->params, RIG_PARAMS_BYTES);

    if (fingerprint != node->fingerprint) {
        node->fingerprint = fingerprint;
        node->tuned_at = node->next;
        node->changes++;
    }
}

/* The model has started cold, and the next step is its first. */
static void count_afresh(rig_node *node)
{
    notice_params(node);
    node->origin = node->next;
    node->tuned_at = node->next;
    node->changes = 0u;
    node->lost = 0u;
    node->history = 0u;
}

static void stop(rig_node *node)
{
    node->running = false;
    node->staging = false;
    rig_model_start();
    count_afresh(node);
}

void rig_node_init(rig_node *node, rig_port *port)
{
    node->port = port;
    node->period = 0u;
    node->next = 0u;
    node->fingerprint = 0u;
    node->changes = 0u;
    stop(node);
}

/* Run the next step. Without `input` it is a lost sample. */
static void run_step(rig_node *node, const uint8_t *input, bool answer)
{
    rig_frame frame;
    uint8_t *const payload = &frame.bytes[RIG_HEADER_BYTES];

    if (input != NULL) {
        rig_model_set_input(&node->inputs, input);
    } else {
        rig_model_lose_input(&node->inputs);
    }
    rig_port_start_watch(node->port);
    const bool restarted = rig_model_step(&node->inputs);
    const uint64_t took = rig_port_stop_watch(node->port);

    if (restarted) {
        count_afresh(node);
    } else {
        notice_params(node);
    }
    node->history = (node->history << 1) | ((input != NULL) ? 1u : 0u);
    node->lost += (input != NULL) ? 0u : 1u;
    if (answer) {
        rig_put(&payload[RIG_ORIGIN_AT], 4u, node->origin);
        rig_put(&payload[RIG_LOST_AT], 4u, node->lost);
        rig_put(&payload[RIG_HISTORY_AT], 4u, node->history);
        rig_put(&payload[RIG_STEP_TIME_AT], 4u, (took < UINT32_MAX) ? took : UINT32_MAX);
        rig_put(&payload[RIG_FINGERPRINT_AT], 4u, node->fingerprint);
        rig_put(&payload[RIG_TUNED_AT], 4u, node->tuned_at);
        rig_put(&payload[RIG_CHANGES_AT], 4u, node->changes);
        rig_model_get_output(&payload[RIG_STATUS_BYTES]);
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
        rig_model_start();
        node->running = true;
        node->next = step;
        count_afresh(node);
    }
    node->input_time = rig_port_now(node->port);
    node->input_step = step;
    while (node->next != step) {
        /* After a long gap, an answer to each step would flood the link. */
        run_step(node, NULL, (uint32_t)(step - node->next) < RIG_HISTORY_STEPS);
    }
    run_step(node, input, true);
}

static void copy(uint8_t *to, const uint8_t *from, size_t count)
{
    for (size_t i = 0u; i < count; i++) {
        to[i] = from[i];
    }
}

/* Keep a piece of new parameters, which may be empty, and reply with that piece of those in force. */
static void take_piece(rig_node *node, uint32_t offset, const uint8_t *piece, size_t size)
{
    rig_frame frame;

    if ((offset > RIG_PARAMS_BYTES) || (size > RIG_PARAMS_BYTES - offset)) {
        return;
    }
    if ((size > 0u) && !node->staging) {
        copy(node->wanted, node->params, RIG_PARAMS_BYTES);
        node->staging = true;
    }
    copy(&node->wanted[offset], piece, size);

    const size_t left = RIG_PARAMS_BYTES - offset;
    const size_t count = (left < RIG_PIECE_BYTES) ? left : RIG_PIECE_BYTES;
    copy(&frame.bytes[RIG_HEADER_BYTES], &node->params[offset], count);
    rig_frame_seal(&frame, RIG_VALUES, offset, count);
    rig_port_send(node->port, &frame);
}

/* All of the pieces or none: if one was lost, the fingerprint differs. */
static void apply_pieces(rig_node *node, uint32_t fingerprint)
{
    if (node->staging && (rig_crc32(node->wanted, RIG_PARAMS_BYTES) == fingerprint)) {
        rig_model_set_params(node->wanted);
    }
    node->staging = false;
}

static void send_identity(rig_node *node, uint32_t step)
{
    rig_frame frame;

    rig_put(&frame.bytes[RIG_HEADER_BYTES], 4u, RIG_HASH);
    rig_put(&frame.bytes[RIG_HEADER_BYTES + 4u], 4u, node->fingerprint);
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
            stop(node);
            send_identity(node, step);
        }
    } else if (kind == RIG_TUNE) {
        take_piece(node, step, payload, size);
    } else if ((kind == RIG_APPLY) && (size == 0u)) {
        apply_pieces(node, step);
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
