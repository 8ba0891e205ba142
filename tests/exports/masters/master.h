/* Both versions of FMI behind the same few calls. The build defines FMI, TOKEN and the value
 * references RESULT, a real, and COUNT, an integer. The inputs are 1, 2 and 3. */
#include <stdio.h>
#include <stdlib.h>

static const unsigned gaze_references[] = {1, 2}, valid_reference = 3;
static const unsigned result_reference = RESULT, count_reference = COUNT;

#if FMI == 2
#include "fmi2Functions.h"
typedef fmi2Real real;
typedef fmi2Boolean boolean;
typedef fmi2Integer small;
#define SET(type, references, count, values) fmi2Set##type(fmu, references, count, values)
#define GET(type, reference, value) fmi2Get##type(fmu, reference, 1, value)
#define SET_GAZE(values) SET(Real, gaze_references, 2, values)
#define GET_RESULT(value) GET(Real, &result_reference, value)
#define GET_COUNT(value) GET(Integer, &count_reference, value)

static void *start(void)
{
    static const fmi2CallbackFunctions callbacks = {NULL, calloc, free, NULL, NULL};
    void *fmu = fmi2Instantiate("test", fmi2CoSimulation, TOKEN, NULL, &callbacks, 0, 0);
    return fmi2EnterInitializationMode(fmu) || fmi2ExitInitializationMode(fmu) ? NULL : fmu;
}

static int step(void *fmu, double time, double size)
{
    return fmi2DoStep(fmu, time, size, 1);
}
#else
#include "fmi3Functions.h"
typedef fmi3Float32 real;
typedef fmi3Boolean boolean;
typedef fmi3UInt8 small;
#define SET(type, references, count, values) fmi3Set##type(fmu, references, count, values, count)
#define GET(type, reference, value) fmi3Get##type(fmu, reference, 1, value, 1)
#define SET_GAZE(values) SET(Float32, gaze_references, 2, values)
#define GET_RESULT(value) GET(Float32, &result_reference, value)
#define GET_COUNT(value) GET(UInt8, &count_reference, value)

static void *start(void)
{
    void *fmu = fmi3InstantiateCoSimulation("test", TOKEN, NULL, 0, 0, 0, 0, NULL, 0, NULL, NULL, NULL);
    return fmi3EnterInitializationMode(fmu, 0, 0, 0, 0, 0) || fmi3ExitInitializationMode(fmu) ? NULL : fmu;
}

static int step(void *fmu, double time, double size)
{
    fmi3Boolean flag;
    return fmi3DoStep(fmu, time, size, 1, &flag, &flag, &flag, &time);
}
#endif
