/* The baseline: MERCY's equations typed into plain C on libm, with no guards. Built with -O2. */
#include <math.h>
#include <stddef.h>

void baseline(const float *x, const float *y, size_t count, unsigned char *label, float *threshold)
{
    const float window = 250.0f;
    float mean_f = 0.55f, variance_f = 1.13f, weight_f = 0.9f;
    float mean_s = 30.09f, variance_s = 3792.2f, weight_s = 0.1f;
    float delta = 4.336456f;

    for (size_t i = 0; i < count; i++) {
        threshold[i] = delta;
        label[i] = 0;
        if (i == 0) {
            continue;
        }
        const float dx = x[i] - x[i - 1], dy = y[i] - y[i - 1];
        const float v = sqrtf(dx * dx + dy * dy);
        if (isnan(v)) {
            continue;
        }
        const int fixation = v < delta;
        label[i] = fixation ? 1 : 2;
        if (fixation) {
            mean_f = (window * mean_f + v) / (window + 1.0f);
            variance_f = ((window - 1.0f) * variance_f + (v - mean_f) * (v - mean_f)) / window;
        } else {
            mean_s = (window * mean_s + v) / (window + 1.0f);
            variance_s = ((window - 1.0f) * variance_s + (v - mean_s) * (v - mean_s)) / window;
        }
        weight_f = (window * weight_f + (float)fixation) / (window + 1.0f);
        weight_s = (window * weight_s + (float)!fixation) / (window + 1.0f);

        const float d = mean_s - mean_f;
        const float l = logf(weight_f * weight_f * variance_s / (weight_s * weight_s * variance_f));
        const float root = sqrtf(variance_f * variance_s * (d * d + (variance_s - variance_f) * l));
        const float crossing = mean_f + variance_f * (d * d + variance_s * l) / (variance_f * d + root);
        if (crossing > mean_f) {
            delta = crossing;
        }
    }
}
