/* The frame codec and the node's loop, on a fake clock. */
#include <string.h>

#include "fake_port.h"

#define MS 1000000u

static rig_port port;
static rig_node node;

static void prepare(uint8_t kind, uint32_t step, size_t payload_bytes)
{
    memset(&port.incoming, 0, sizeof port.incoming);
    rig_put(&port.incoming.bytes[RIG_HEADER_BYTES], 4u, 40000u); /* as a pace: 40 ms, with 10 ms of grace */
    rig_put(&port.incoming.bytes[RIG_HEADER_BYTES + 4u], 4u, 10000u);
    rig_frame_seal(&port.incoming, kind, step, payload_bytes);
}

/* Each of these returns how many frames the node sent. */
static unsigned run_until(uint64_t until)
{
    const unsigned before = port.sends;

    do {
        rig_node_poll(&node, until);
    } while (port.now < until);
    rig_node_poll(&node, until);
    return port.sends - before;
}

static unsigned give(uint8_t kind, uint32_t step, size_t payload_bytes)
{
    prepare(kind, step, payload_bytes);
    return run_until(port.now);
}

static unsigned input(uint32_t step)
{
    return give(RIG_INPUT, step, RIG_INPUT_BYTES);
}

static uint32_t sent_at(unsigned offset)
{
    return rig_get32(&port.sent.bytes[RIG_HEADER_BYTES + offset]);
}

static bool answered(uint32_t step, uint32_t origin, uint32_t lost, uint32_t history)
{
    return (port.sent.bytes[1] == RIG_ANSWER) && (rig_get32(&port.sent.bytes[2]) == step) &&
           (sent_at(RIG_ORIGIN_AT) == origin) && (sent_at(RIG_LOST_AT) == lost) && (sent_at(RIG_HISTORY_AT) == history);
}

static void start(void)
{
    memset(&port, 0, sizeof port);
    rig_node_init(&node, &port);
    CHECK(give(RIG_START, 1u, RIG_PACE_BYTES) == 1u);
    CHECK(port.sent.bytes[1] == RIG_IDENTITY && sent_at(0u) == RIG_HASH);
}

static void test_crc_has_the_standard_check_value(void)
{
    CHECK(rig_crc32((const uint8_t *)"123456789", 9u) == 0xCBF43926u);
}

static void test_any_flipped_bit_is_refused(void)
{
    start();
    for (size_t bit = 0u; bit < 8u * (RIG_HEADER_BYTES + RIG_INPUT_BYTES + RIG_CRC_BYTES); bit++) {
        prepare(RIG_INPUT, 0u, RIG_INPUT_BYTES);
        port.incoming.bytes[bit / 8u] ^= (uint8_t)(1u << (bit % 8u));
        CHECK(run_until(port.now) == 0u);
    }
    CHECK(give(RIG_INPUT, 0u, RIG_INPUT_BYTES - 1u) == 0u);
    CHECK(input(0u) == 1u);
}

static void test_slip_finds_the_frame_after_any_noise(void)
{
    uint8_t line[RIG_MAX_SLIP_BYTES];
    rig_slip slip = {0};
    rig_frame frame;

    prepare(RIG_INPUT, 0xC0DBDCDDu, RIG_INPUT_BYTES);
    const size_t count = rig_slip_encode(&port.incoming, line);
    for (unsigned i = 0u; i < 1001u; i++) {
        CHECK(!rig_slip_decode(&slip, 0xDBu, &frame));
    }
    for (size_t i = 0u; i < count; i++) {
        CHECK(rig_slip_decode(&slip, line[i], &frame) == (i == count - 1u));
    }
    CHECK(rig_frame_intact(&frame) && rig_get32(&frame.bytes[2]) == 0xC0DBDCDDu);
}

static void test_a_step_without_input_runs_at_its_deadline(void)
{
    start();
    CHECK(run_until(1000u * MS) == 0u); /* nothing runs before the first input */
    CHECK(input(7u) == 1u && answered(7u, 7u, 0u, 1u));
    CHECK(run_until(1050u * MS - 1u) == 0u);
    CHECK(run_until(1050u * MS) == 1u && answered(8u, 7u, 1u, 2u));
    CHECK(input(8u) == 0u); /* too late */
    CHECK(input(9u) == 1u && answered(9u, 7u, 1u, 5u));
    CHECK(input(9u) == 0u);
}

static void test_an_hour_of_deadlines_does_not_drift(void)
{
    const uint64_t hour = (uint64_t)3600000u * MS;

    start();
    CHECK(input(0u) == 1u);
    CHECK(run_until(hour + 10u * MS - 1u) == 89999u);
    CHECK(run_until(hour + 10u * MS) == 1u && answered(90000u, 0u, 90000u, 0u));
}

static void test_an_input_that_waited_in_a_buffer_is_not_lost(void)
{
    start();
    CHECK(input(0u) == 1u);
    port.now += 500u * MS;
    CHECK(input(1u) == 1u && answered(1u, 0u, 0u, 3u));
}

static void test_a_gap_is_caught_up(void)
{
    start();
    CHECK(input(UINT32_MAX) == 1u);
    CHECK(input(2u) == 3u && answered(2u, UINT32_MAX, 2u, 9u));
    CHECK(input(1003u) == RIG_HISTORY_STEPS && answered(1003u, UINT32_MAX, 1002u, 1u));
    CHECK(input(1000000u) == 1u && answered(1000000u, 1000000u, 0u, 1u));
}

static void test_start_and_reset_start_cold_and_pace_does_not(void)
{
    start();
    CHECK(input(5u) == 1u && give(RIG_PACE, 0u, RIG_PACE_BYTES) == 0u);
    CHECK(input(6u) == 1u && answered(6u, 5u, 0u, 3u));
    CHECK(give(RIG_START, 2u, RIG_PACE_BYTES) == 1u);
    CHECK(input(0u) == 1u && answered(0u, 0u, 0u, 1u));
    CHECK(give(RIG_RESET, 0u, 0u) == 0u && port.resets == 1u);
    CHECK(input(3u) == 1u && answered(3u, 3u, 0u, 1u));
}

/* The first parameter, as a float32. */
static unsigned offer(float value)
{
    memset(&port.incoming, 0, sizeof port.incoming);
    rig_put_float32(&port.incoming.bytes[RIG_HEADER_BYTES], value);
    rig_frame_seal(&port.incoming, RIG_TUNE, 0u, 4u);
    return run_until(port.now);
}

static uint32_t fingerprint_with(float value)
{
    uint8_t params[RIG_PARAMS_BYTES];

    rig_model_get_params(params);
    rig_put_float32(params, value);
    return rig_crc32(params, sizeof params);
}

static void test_parameters_change_whole_and_in_range_or_not_at_all(void)
{
    start();
    const uint32_t generated = sent_at(4u);
    const float first = rig_get_float32(node.params);

    CHECK(input(0u) == 1u && sent_at(RIG_FINGERPRINT_AT) == generated);
    CHECK(give(RIG_APPLY, fingerprint_with(7.0f), 0u) == 0u); /* its piece was lost */
    CHECK(offer(8.0f) == 1u && give(RIG_APPLY, fingerprint_with(7.0f), 0u) == 0u);
    CHECK(offer(-1.0f) == 1u && give(RIG_APPLY, fingerprint_with(-1.0f), 0u) == 0u);
    CHECK(input(1u) == 1u && sent_at(RIG_FINGERPRINT_AT) == generated && sent_at(RIG_CHANGES_AT) == 0u);

    CHECK(offer(7.0f) == 1u && give(RIG_APPLY, fingerprint_with(7.0f), 0u) == 0u);
    CHECK(input(2u) == 1u && input(3u) == 1u && sent_at(RIG_FINGERPRINT_AT) == fingerprint_with(7.0f));
    CHECK(sent_at(RIG_TUNED_AT) == 2u && sent_at(RIG_CHANGES_AT) == 1u);
    CHECK(give(RIG_TUNE, 0u, 0u) == 1u && rig_get_float32(&port.sent.bytes[RIG_HEADER_BYTES]) == 7.0f);
    CHECK(give(RIG_TUNE, RIG_PARAMS_BYTES - 3u, 4u) == 0u && give(RIG_TUNE, UINT32_MAX, 4u) == 0u);
    CHECK(offer(first) == 1u && give(RIG_APPLY, generated, 0u) == 0u);
}

static void test_a_calibration_tool_tunes_and_restarts_the_same_instance(void)
{
    start();
    const float first = rig_get_float32(node.params);

    CHECK(input(0u) == 1u);
    mercy_calibration.params.window = 9.0f;
    CHECK(input(1u) == 1u && sent_at(RIG_FINGERPRINT_AT) == fingerprint_with(9.0f) && sent_at(RIG_TUNED_AT) == 1u);
    mercy_calibration.params.window = first;
    mercy_calibration.restart++;
    CHECK(input(2u) == 1u && answered(2u, 2u, 0u, 1u));
}

static void test_step_time_saturates(void)
{
    start();
    port.step_time = (uint64_t)5000u * MS;
    CHECK(input(0u) == 1u && sent_at(RIG_STEP_TIME_AT) == UINT32_MAX);
}

static void test_another_version_gets_only_the_identity(void)
{
    start();
    for (uint8_t kind = RIG_START; kind <= RIG_APPLY; kind++) {
        prepare(kind, 0u, RIG_INPUT_BYTES);
        const size_t covered = port.incoming.length - RIG_CRC_BYTES;
        port.incoming.bytes[0] = RIG_VERSION + 1u;
        rig_put(&port.incoming.bytes[covered], 4u, rig_crc32(port.incoming.bytes, covered));
        CHECK(run_until(port.now) == (kind == RIG_START ? 1u : 0u));
    }
}

int main(void)
{
    test_crc_has_the_standard_check_value();
    test_any_flipped_bit_is_refused();
    test_slip_finds_the_frame_after_any_noise();
    test_a_step_without_input_runs_at_its_deadline();
    test_an_hour_of_deadlines_does_not_drift();
    test_an_input_that_waited_in_a_buffer_is_not_lost();
    test_a_gap_is_caught_up();
    test_start_and_reset_start_cold_and_pace_does_not();
    test_parameters_change_whole_and_in_range_or_not_at_all();
    test_a_calibration_tool_tunes_and_restarts_the_same_instance();
    test_step_time_saturates();
    test_another_version_gets_only_the_identity();
    return 0;
}
