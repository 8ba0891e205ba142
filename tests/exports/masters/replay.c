/* Turns the rows x, y, valid of in.bin into the rows label, threshold of out.bin, all as doubles. */
#include "master.h"

static int replay(FILE *in, FILE *out)
{
    void *fmu = start();
    double time = 0.0, row[3];

    for (; fread(row, sizeof row, 1, in) == 1; time += 0.04) {
        const real gaze[] = {(real)row[0], (real)row[1]};
        const boolean valid = row[2] != 0.0;
        real threshold;
        small label;

        if (SET_GAZE(gaze) || SET(Boolean, &valid_reference, 1, &valid) || step(fmu, time, 0.04) ||
            GET_RESULT(&threshold) || GET_COUNT(&label)) {
            return 1;
        }
        row[0] = label;
        row[1] = threshold;
        fwrite(row, sizeof *row, 2, out);
    }
    return fclose(out);
}

int main(void)
{
    exit(replay(fopen("in.bin", "rb"), fopen("out.bin", "wb")));
}
