/* A master for either version of FMI, given the FMU's functions. The inputs have the references 1 and 2. */
#include <stdbool.h>
#include <stddef.h>

typedef int access2(void *, const unsigned *, size_t, double *);
typedef int access3(void *, const unsigned *, size_t, float *, size_t);
typedef int step2(void *, double, double, int);
typedef int step3(void *, double, double, bool, bool *, bool *, bool *, double *);

static const unsigned inputs[] = {1, 2};

int fmi2(void *fmu, access2 *set, step2 *step, access2 *get, unsigned output, double *gaze, size_t count,
    double *thresholds)
{
    int status = 0;

    for (size_t i = 0; i < count; i++) {
        status |= set(fmu, inputs, 2, &gaze[2 * i]);
        status |= step(fmu, (double)i * 0.04, 0.04, 1);
        status |= get(fmu, &output, 1, &thresholds[i]);
    }
    return status;
}

int fmi3(void *fmu, access3 *set, step3 *step, access3 *get, unsigned output, float *gaze, size_t count,
    float *thresholds)
{
    int status = 0;
    bool flag;
    double reached;

    for (size_t i = 0; i < count; i++) {
        status |= set(fmu, inputs, 2, &gaze[2 * i], 2);
        status |= step(fmu, (double)i * 0.04, 0.04, true, &flag, &flag, &flag, &reached);
        status |= get(fmu, &output, 1, &thresholds[i], 1);
    }
    return status;
}
