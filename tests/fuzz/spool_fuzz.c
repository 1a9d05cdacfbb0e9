/* The input is one spool, read by every reader of finalize. */
#include "common/spool/recording.h"
#include "tool/decode/finalize.h"
#include "tool/decode/folder.h"
#include "tool/model/builder.h"
#include "tool/model/validate.h"
#include "tool/util/file.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static char folder[PATH_MAX];

static void remove_folder(void)
{
    folder_remove(folder);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static struct recording *recording;
    static char *path;
    if (!recording) {
        struct recording_settings settings = recording_default_settings();
        int failure;
        settings.meters = METER_BIT(METER_COUNT) - 1;
        recording = recording_create(&settings, "/spool_fuzz.chiri", folder, &failure);
        if (!recording)
            abort();
        recording->start_ns = 0;
        path = memory_format("%s/image-1", folder);
        atexit(remove_folder);
    }

    struct error error;
    struct profile *profile = builder_create();
    if (!file_write(path, bytes, size, 0, &error) ||
        (finalize_folder(folder, recording, profile, NULL, &error) &&
         !profile_validate(profile, &error)))
        abort();
    profile_free(profile);
    return 0;
}
