/*
 * The node: a fixed-step loop around one generated model. It allocates nothing. The model is the
 * one instance that the A2L describes, so a program has one node.
 *
 * Every step runs once, in order: as soon as its input arrives, or else at its deadline, as a lost
 * sample. Deadlines are whole periods from the latest input, so the node keeps the sender's pace and
 * the two clocks cannot drift apart.
 *
 *   static rig_node node;
 *   rig_node_init(&node, &port);
 *   for (;;) { rig_node_poll(&node, RIG_NEVER); }
 *
 * To run it on a new unit, define struct rig_port and the six functions below.
 */
#ifndef RIG_NODE_H
#define RIG_NODE_H

#include "rig_frame.h"

#define RIG_NEVER UINT64_MAX
/* An answer tells which of this many steps had their input. */
#define RIG_HISTORY_STEPS 32u
/* An input further ahead than this starts the model cold, which bounds the work for one frame. */
#define RIG_MAX_GAP 65535u

typedef struct rig_port rig_port;

/* Nanoseconds on a clock that never goes back. */
uint64_t rig_port_now(rig_port *port);
/* Wait for a frame, at most until the clock reads `until`. It may return false early. */
bool rig_port_receive(rig_port *port, rig_frame *frame, uint64_t until);
void rig_port_send(rig_port *port, const rig_frame *frame);
/* Time one step of the model, in nanoseconds. */
void rig_port_start_watch(rig_port *port);
uint64_t rig_port_stop_watch(rig_port *port);
/* Reboot the unit, for fault injection. If this returns, the node starts afresh. */
void rig_port_reset(rig_port *port);

typedef struct {
    rig_port *port;
    rig_inputs inputs;
    bool running;        /* false until the first input */
    uint32_t next;       /* the step to run next */
    uint32_t origin;     /* the first step since the model started cold */
    uint32_t lost;       /* how many steps since then had no input */
    uint32_t history;    /* bit n: whether the step n before the latest had its input */
    uint64_t period;     /* as the rig set it; 0 turns deadlines off */
    uint64_t grace;      /* how long after its time an input may come */
    uint64_t input_time; /* of the latest input */
    uint32_t input_step;
    uint32_t fingerprint; /* the CRC of the parameters in force */
    uint32_t tuned_at;    /* the first step that ran with them */
    uint32_t changes;     /* how often they changed since the origin */
    bool staging;         /* whether `wanted` holds pieces that wait for RIG_APPLY */
    /* As frames hold them. A model may have none, and C has no empty arrays. */
    uint8_t params[RIG_PARAMS_BYTES + 1u];
    uint8_t wanted[RIG_PARAMS_BYTES + 1u];
} rig_node;

void rig_node_init(rig_node *node, rig_port *port);

/* Handle one frame or one deadline, waiting for either at most until `until`. */
void rig_node_poll(rig_node *node, uint64_t until);

#endif
