#include "common/spool/recording.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "common/base/clock.h"
#include "common/base/hash.h"
#include "common/base/private_files.h"
#include "common/base/system_call.h"
#include "common/spool/recorder.h"
#include "common/spool/watch_slots.h"

struct recording_settings recording_default_settings(void)
{
    return (struct recording_settings){
        .meters = METER_BIT(METER_CPU),
        .period_ns = NS_PER_MS,
        .spool_bytes = UINT64_C(1) << 30,
        .timeline_bytes = UINT64_C(64) << 20,
    };
}

bool recording_place(size_t index, const char *output, struct text *place)
{
    const char *chosen = secure_getenv("TMPDIR");
    const char *const places[] = { chosen && chosen[0] == '/' ? chosen : "/tmp", "/tmp", "/var/tmp",
                                   "/dev/shm", output };
    if (index >= COUNT_OF(places))
        return false;
    text_add(place, places[index]);
    if (places[index] == output) {
        while (place->size > 0 && place->bytes[--place->size] != '/')
            continue;
        place->bytes[place->size] = '\0';
    }
    text_add(place, "/");
    return true;
}

void recording_add_prefix(struct text *name, const char *output)
{
    text_add(name, "chiri-");
    text_add_number(name, (uint32_t)hash_bytes(output, strlen(output)), 16);
    text_add(name, "-");
}

enum { MAPPED_BYTES = sizeof(struct recording) + sizeof(struct watch_slots) };

static long write_whole(long descriptor, const void *bytes, size_t size)
{
    struct rlimit limit = { 0 };
    if (SYSTEM_CALL(SYS_prlimit64, 0, RLIMIT_FSIZE, NULL, &limit) == 0 && limit.rlim_cur < size)
        return -EFBIG;
    long written = SYSTEM_CALL(SYS_write, descriptor, bytes, size);
    if (written < 0)
        return written;
    return (size_t)written == size ? 0 : -ENOSPC;
}

static long check_size(long descriptor)
{
    long size = SYSTEM_CALL(SYS_lseek, descriptor, 0, SEEK_END);
    return size == sizeof(struct recording) || size == MAPPED_BYTES ? 0 : -EPROTO;
}

int recording_open_file(const char *folder, const char *name, int flags)
{
    long directory =
        SYSTEM_CALL(SYS_openat, AT_FDCWD, folder, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (directory < 0)
        return (int)directory;
    struct stat status = { 0 };
    long result = SYSTEM_CALL(SYS_fstat, directory, &status);
    if (result == 0 && (flags & O_RDWR) && status.st_uid != SYSTEM_CALL(SYS_geteuid))
        result = -EACCES;
    if (result == 0)
        result = SYSTEM_CALL(SYS_openat, directory, name, flags | O_NOFOLLOW | O_CLOEXEC,
                             S_IRUSR | S_IWUSR);
    SYSTEM_CALL(SYS_close, directory);
    return (int)result;
}

struct opening {
    const char *folder;
    size_t new_bytes; /* 0 for one that exists */
    long result;      /* the mapping, or -errno */
};

static void open_and_map(void *state)
{
    struct opening *opening = state;
    bool is_new = opening->new_bytes > 0;
    int descriptor = recording_open_file(opening->folder, RECORDING_FILE,
                                         O_RDWR | (is_new ? O_CREAT | O_EXCL : 0));
    opening->result = descriptor;
    if (descriptor < 0 && !is_new)
        descriptor = recorder_ask(opening->folder, RECORDER_OPEN_RECORDING, 0);
    if (descriptor < 0)
        return;
    struct flock lock = { .l_type = F_RDLCK,
                          .l_start = is_new ? RECORDING_LOCK_RECORDER : RECORDING_LOCK_AGENT,
                          .l_len = 1 };
    SYSTEM_CALL(SYS_fcntl, descriptor, F_OFD_SETLK, &lock);
    /* A page that is written through a mapping needs its space on disk, or the write is fatal. */
    static char zeroes[MAPPED_BYTES];
    opening->result =
        is_new ? write_whole(descriptor, zeroes, opening->new_bytes) : check_size(descriptor);
    if (opening->result == 0)
        opening->result = SYSTEM_CALL(SYS_mmap, system_place(MAPPED_BYTES), MAPPED_BYTES,
                                      PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    SYSTEM_CALL(SYS_close, descriptor);
}

static struct recording *map_file(const char *folder, size_t new_bytes, int *failure)
{
    struct opening opening = { .folder = folder, .new_bytes = new_bytes };
    *failure = private_files_run(open_and_map, &opening);
    if (opening.result < 0)
        *failure = (int)-opening.result;
    return *failure ? NULL : (struct recording *)opening.result;
}

struct saving {
    const struct recording *plan;
    const char *folder;
    long result;
};

static void save_plan(void *state)
{
    struct saving *saving = state;
    int descriptor = recording_open_file(saving->folder, RECORDING_PLAN_FILE, O_RDWR | O_CREAT);
    saving->result = descriptor;
    if (descriptor >= 0) {
        saving->result = write_whole(descriptor, saving->plan, sizeof *saving->plan);
        SYSTEM_CALL(SYS_close, descriptor);
    }
}

int recording_save_plan(const struct recording *plan, const char *folder)
{
    struct saving saving = { .plan = plan, .folder = folder };
    int failure = private_files_run(save_plan, &saving);
    return failure ? failure : (int)-saving.result;
}

void recording_apply_plan(struct recording *recording, const struct recording *plan)
{
    size_t start = offsetof(struct recording, start_ns);
    memcpy((char *)recording + start, (const char *)plan + start, sizeof *plan - start);
}

static void remove_file(struct text *folder, const char *name)
{
    size_t size = folder->size;
    text_add(folder, name);
    SYSTEM_CALL(SYS_unlinkat, AT_FDCWD, folder->bytes, 0);
    folder->bytes[folder->size = size] = '\0';
}

static struct recording *create_in(struct text *folder, const struct recording_settings *settings,
                                   const char *output, int *failure)
{
    uint64_t random = (uint64_t)clock_now_ns();
    SYSTEM_CALL(SYS_getrandom, &random, sizeof random, 1 /* GRND_NONBLOCK */);
    recording_add_prefix(folder, output);
    text_add_number(folder, random, 16);
    *failure = folder->is_cut ? ENAMETOOLONG
                              : (int)-SYSTEM_CALL(SYS_mkdirat, AT_FDCWD, folder->bytes, S_IRWXU);
    if (*failure)
        return NULL;
    bool has_slots = settings->meters & METER_BIT(METER_WALL);
    struct recording *recording =
        map_file(folder->bytes, has_slots ? MAPPED_BYTES : sizeof *recording, failure);
    if (recording) {
        recording->version = RECORDING_VERSION;
        recording->settings = *settings;
        recording->start_ns = clock_now_ns();
        recording->start_unix_ns = clock_read_ns(CLOCK_REALTIME);
        text_copy(recording->output, sizeof recording->output, output);
        memcpy(recording->magic, RECORDING_MAGIC, sizeof recording->magic);
        *failure = recording_save_plan(recording, folder->bytes);
        if (!*failure)
            return recording;
        recording_leave(recording);
    }
    remove_file(folder, "/" RECORDING_FILE);
    remove_file(folder, "/" RECORDING_PLAN_FILE);
    SYSTEM_CALL(SYS_unlinkat, AT_FDCWD, folder->bytes, AT_REMOVEDIR);
    return NULL;
}

struct recording *recording_create(const struct recording_settings *settings, const char *output,
                                   char folder[static PATH_MAX], int *failure)
{
    struct recording *recording = NULL;
    for (size_t index = 0; !recording; index++) {
        struct text place = text_over(folder, PATH_MAX);
        if (!recording_place(index, output, &place))
            return NULL;
        recording = create_in(&place, settings, output, failure);
    }
    return recording;
}

struct recording *recording_join(const char *folder, int *failure)
{
    struct recording *recording = map_file(folder, 0, failure);
    if (!recording || (memcmp(recording->magic, RECORDING_MAGIC, sizeof recording->magic) == 0 &&
                       recording->version == RECORDING_VERSION))
        return recording;
    recording_leave(recording);
    *failure = EPROTO;
    return NULL;
}

void recording_leave(struct recording *recording)
{
    system_unmap(recording, MAPPED_BYTES);
}
