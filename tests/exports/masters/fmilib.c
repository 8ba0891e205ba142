/* replay.c for FMI 3 through the FMI Library, given the archive and an empty folder. */
#include <fmilib.h>
#include <stdio.h>

static fmi3_value_reference_t reference(fmi3_import_t *fmu, const char *name)
{
    return fmi3_import_get_variable_vr(fmi3_import_get_variable_by_name(fmu, name));
}

int main(int argc, char **argv)
{
    fmi_import_context_t *context = fmi_import_allocate_context(jm_get_default_callbacks());
    FILE *in = fopen("in.bin", "rb"), *out = fopen("out.bin", "wb");
    double time = 0.0, row[3];

    jm_get_default_callbacks()->log_level = jm_log_level_warning;
    if (argc != 3 || fmi_import_get_fmi_version(context, argv[1], argv[2]) != fmi_version_3_0_enu) {
        return 1;
    }
    fmi3_import_t *fmu = fmi3_import_parse_xml(context, argv[2], NULL);
    if (!fmu || fmi3_import_create_dllfmu(fmu, fmi3_fmu_kind_cs, NULL, NULL) ||
        fmi3_import_instantiate_co_simulation(fmu, "test", NULL, 0, 0, 0, 0, NULL, 0, NULL) ||
        fmi3_import_enter_initialization_mode(fmu, 0, 0.0, 0.0, 0, 0.0) ||
        fmi3_import_exit_initialization_mode(fmu)) {
        return 1;
    }
    const fmi3_value_reference_t at[] = {reference(fmu, "x"), reference(fmu, "y"),
        reference(fmu, "valid"), reference(fmu, "label"), reference(fmu, "threshold")};

    for (; fread(row, sizeof row, 1, in) == 1; time += 0.04) {
        fmi3_float32_t gaze[] = {(float)row[0], (float)row[1]}, threshold;
        fmi3_boolean_t valid = row[2] != 0.0, flag;
        fmi3_uint8_t label;
        double reached;

        if (fmi3_import_set_float32(fmu, at, 2, gaze, 2) ||
            fmi3_import_set_boolean(fmu, &at[2], 1, &valid, 1) ||
            fmi3_import_do_step(fmu, time, 0.04, 1, &flag, &flag, &flag, &reached) ||
            fmi3_import_get_uint8(fmu, &at[3], 1, &label, 1) ||
            fmi3_import_get_float32(fmu, &at[4], 1, &threshold, 1)) {
            return 1;
        }
        row[0] = label;
        row[1] = threshold;
        fwrite(row, sizeof *row, 2, out);
    }
    return fmi3_import_terminate(fmu) || fclose(out);
}
