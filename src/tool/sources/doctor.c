#include "tool/sources/doctor.h"

#include <dlfcn.h>
#include <errno.h>
#include <gnu/libc-version.h>
#include <string.h>
#include <sys/statvfs.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "tool/formats/symbol_list.h"
#include "tool/model/facts.h"
#include "tool/model/quality.h"
#include "tool/sources/kernel/copier.h"
#include "tool/sources/kernel/events.h"
#include "tool/sources/kernel/stops.h"
#include "tool/sources/record.h"
#include "tool/symbols/debug_file.h"
#include "tool/util/buffer.h"
#include "tool/util/units.h"

enum {
    TRIAL_MS = 150,
    MOST_TRIALS = 4,
    LONGER_TRIAL_FACTOR = 4,
    FEW_SAMPLES = 10,
    RUBY_TRIAL_MS = 5000,
    LOW_SPACE_BYTES = 256 << 20,
    GOOD_RATE_PERCENT = 80
};

PRINTF_LIKE(4)
static void find(finding_list *findings, const char *subject, enum verdict verdict,
                 const char *format, ...)
{
    struct buffer text = { 0 };
    va_list arguments;
    va_start(arguments, format);
    buffer_format_list(&text, format, arguments);
    va_end(arguments);
    VECTOR_PUSH(findings, (struct finding){ subject, verdict, text.bytes });
}

static void examine_system(finding_list *findings)
{
    struct utsname system = { 0 };
    uname(&system);
    find(findings, "system", VERDICT_WORKS, "Linux %s on %s, %ld processors, glibc %s, as %s",
         system.release, system.machine, sysconf(_SC_NPROCESSORS_ONLN), gnu_get_libc_version(),
         geteuid() == 0 ? "root" : "an ordinary user");
}

/* Records a command as `chiri record` would, and saves nothing. The caller calls run_free(). */
static bool try_recording(struct run *run, enum sample_source source, char *const *words,
                          int64_t longest_ms, struct error *error)
{
    *run = (struct run){ .settings = recording_default_settings(),
                         .output = "/dev/null",
                         .words = words,
                         .duration_ns = longest_ms * NS_PER_MS };
    run->settings.source = source;
    return run_record(run, error);
}

static void examine_space(finding_list *findings, const char *folder)
{
    char *parent = memory_format("%.*s", (int)(strrchr(folder, '/') - folder), folder);
    struct statvfs disk;
    if (statvfs(parent, &disk) == 0) {
        int64_t free_bytes = (int64_t)(disk.f_bavail * disk.f_frsize);
        bool is_low = free_bytes < LOW_SPACE_BYTES;
        find(findings, "space", is_low ? VERDICT_LIMITED : VERDICT_WORKS,
             "samples are kept in %s, which has %s free%s", parent, units_bytes(free_bytes).text,
             is_low ? "; for long recordings, set TMPDIR to a folder with more" : "");
    }
    free(parent);
}

static const struct clock_trial {
    const char *subject;
    enum sample_source source;
    const char *serves;
} clock_trials[] = {
    { "CPU timers", SOURCE_TIMER, "the clock where perf events are forbidden" },
    { "perf events", SOURCE_PERF, "the usual clock" },
    { "kernel source", SOURCE_KERNEL, "for -p, -e and static programs" },
};

/* 0, or the errno with which this user is refused the event. */
static int try_event(const struct event_kind *kind)
{
    uint64_t configs[MAX_CORE_KINDS];
    struct perf_event_attr attributes = event_attributes(kind, kind->is_kernels_own);
    event_configs(kind, configs);
    attributes.config = configs[0];
    int descriptor = event_open(&attributes, 0, -1);
    return descriptor >= 0 ? close(descriptor) : errno;
}

static bool is_rate_low(const struct quality *quality)
{
    return quality->rate_hz * 100 < (double)quality->asked_hz * GOOD_RATE_PERCENT;
}

/* A busy hypervisor lowers the rate for a moment; a limit does so in every trial. On a slow machine
 * the program may hardly have started when a short trial ends. */
static bool try_clock(struct run *run, enum sample_source source, struct error *error)
{
    static char *const busy_loop[] = { "/bin/sh", "-c", "while :; do :; done", NULL };
    int64_t length_ms = TRIAL_MS;
    for (int trial = 1; try_recording(run, source, busy_loop, length_ms, error); trial++) {
        struct quality quality = quality_measure(run->profile);
        bool has_few = quality.samples < FEW_SAMPLES;
        if (trial == MOST_TRIALS ||
            (!has_few && (source == SOURCE_TIMER || !is_rate_low(&quality))))
            return true;
        length_ms *= has_few ? LONGER_TRIAL_FACTOR : 1;
        run_free(run);
    }
    return false;
}

static bool report_rate(finding_list *findings, const struct clock_trial *trial,
                        const struct profile *profile)
{
    struct quality quality = quality_measure(profile);
    if (quality.samples <= 0) {
        find(findings, trial->subject, VERDICT_LIMITED,
             "no samples in several trials; if the machine is not overloaded, it lacks this clock");
        return false;
    }
    bool is_slow = is_rate_low(&quality);
    bool is_by_ticks = trial->source == SOURCE_TIMER;
    find(findings, trial->subject, is_slow && !is_by_ticks ? VERDICT_LIMITED : VERDICT_WORKS,
         "%s Hz measured, of %s asked; %s%s", units_count((int64_t)(quality.rate_hz + 0.5)).text,
         units_count(quality.asked_hz).text, trial->serves,
         !is_slow      ? ""
         : is_by_ticks ? ". They are bound to the kernel's tick; times are still right"
                       : ". For the full rate, have root raise kernel.perf_event_max_sample_rate");
    return true;
}

/* Returns whether it gave samples. */
static bool examine_clock(finding_list *findings, const struct clock_trial *trial)
{
    const struct event_kind *clock = &event_kinds[EVENT_TASK_CLOCK];
    struct error error;
    struct run run = { 0 };
    bool works = false;
    int refusal = trial->source == SOURCE_TIMER ? 0 : try_event(clock);
    if (refusal ? event_explain_failure(clock, refusal, &error)
                : try_clock(&run, trial->source, &error)) {
        if (trial->source == SOURCE_TIMER)
            examine_space(findings, run.folder);
        works = report_rate(findings, trial, run.profile);
    } else {
        find(findings, trial->subject, VERDICT_LIMITED, "%s", error.message);
    }
    run_free(&run);
    return works;
}

/* The agent needs only one of its clocks. */
static void examine_clocks(finding_list *findings)
{
    bool has_clock = false;
    size_t last = 0;
    for (const struct clock_trial *trial = clock_trials;
         trial < clock_trials + COUNT_OF(clock_trials); trial++) {
        has_clock |= examine_clock(findings, trial) && trial->source != SOURCE_KERNEL;
        last = trial->source == SOURCE_TIMER ? findings->count - 1 : last;
    }
    if (!has_clock)
        findings->items[last].verdict = VERDICT_BROKEN;
}

/* How -p gets the frames of an interpreter. */
static void examine_attaching(finding_list *findings)
{
    static const char subject[] = "attach";
    const struct event_kind *clock = &event_kinds[EVENT_TASK_CLOCK];
    struct error no_bpf;
    struct error error;
    int refusal = try_event(clock);
    if (refusal) {
        event_explain_failure(clock, refusal, &error);
        find(findings, subject, VERDICT_LIMITED, "not possible: %s", error.message);
        return;
    }
    struct copier *copier = copier_open((size_t)getpagesize(), false, &no_bpf);
    refusal = tracer_probe(!copier);
    if (refusal)
        tracer_explain_refusal(0, refusal, &error);
    if (copier && !refusal)
        find(findings, subject, VERDICT_WORKS,
             "by BPF: -p gives interpreters' frames among native ones at the full rate, and stops "
             "no thread");
    else if (!refusal)
        find(findings, subject, VERDICT_WORKS,
             "by stops: -p gives interpreters' frames among native ones at %d Hz, and stops a "
             "thread briefly at each sample. For the full rate: %s",
             STOPS_USUAL_RATE_HZ, no_bpf.message);
    else
        find(findings, subject, VERDICT_LIMITED,
             "native frames only: -p cannot read an interpreter, because %s", error.message);
    if (copier)
        copier_close(copier);
}

static bool kernel_symbols_are_visible(void)
{
    struct symbol_list list = { 0 };
    symbol_list_read_kernel(&list, &(struct kernel_identity){ 0 });
    bool are_visible = list.symbols.count > 0;
    symbol_list_free(&list);
    return are_visible;
}

static void examine_kernel_frames(finding_list *findings)
{
    if (!event_may_watch_kernel())
        find(findings, "kernel frames", VERDICT_LIMITED,
             "this user sees kernel time as one frame, [kernel], and cannot sample "
             "context-switches; " EVENT_KERNEL_FIX);
    else if (!kernel_symbols_are_visible())
        find(findings, "kernel frames", VERDICT_LIMITED, KERNEL_SYMBOLS_HIDDEN);
    else
        find(findings, "kernel frames", VERDICT_WORKS, "named, with --source kernel");
}

static void examine_counters(finding_list *findings)
{
    struct buffer present = { 0 };
    for (const struct event_kind *kind = event_kinds; kind < event_kinds + EVENT_COUNT; kind++) {
        if (kind->type == PERF_TYPE_HARDWARE && try_event(kind) == 0)
            buffer_format(&present, "%s%s", present.size ? ", " : "", kind->name);
    }
    struct error error;
    const struct event_kind *cycles = &event_kinds[EVENT_CYCLES];
    if (present.size == 0)
        event_explain_failure(cycles, try_event(cycles), &error);
    find(findings, "counters", present.size ? VERDICT_WORKS : VERDICT_LIMITED, "%s",
         present.size ? present.bytes : error.message);
    buffer_free(&present);
}

static void examine_ruby(finding_list *findings, char *path)
{
    char *const words[] = { path, "--disable-all", "-e", "i = 0; i += 1 while i < 2_000_000",
                            NULL };
    struct error error;
    struct run run;
    if (!try_recording(&run, SOURCE_AUTO, words, RUBY_TRIAL_MS, &error)) {
        find(findings, "Ruby", VERDICT_LIMITED, "%s: %s", path, error.message);
    } else if (facts_text(run.profile, FACT_RUBY)) {
        find(findings, "Ruby", VERDICT_WORKS, "%s is Ruby %s, and gives Ruby frames", path,
             facts_text(run.profile, FACT_RUBY));
    } else {
        const char *cause = "use CRuby 3.1 or newer";
        VECTOR_EACH(&run.profile->notes, note) {
            if (note->level == NOTE_WARNING)
                cause = profile_string(run.profile, note->text);
        }
        find(findings, "Ruby", VERDICT_LIMITED, "%s gives only native frames: %s", path, cause);
    }
    run_free(&run);
}

/* Each distinct ruby along PATH. */
static void examine_rubies(finding_list *findings)
{
    VECTOR(char *) seen = { 0 };
    const char *folders = getenv("PATH");
    for (const char *next = folders ? folders : ""; *next; next += *next == ':') {
        int length = (int)strcspn(next, ":");
        char *path = memory_format("%.*s/ruby", length, next);
        char *real = next[0] == '/' && access(path, X_OK) == 0 ? realpath(path, NULL) : NULL;
        bool is_new = real != NULL;
        VECTOR_EACH(&seen, other)
            is_new = is_new && strcmp(*other, real) != 0;
        if (is_new)
            examine_ruby(findings, path);
        if (real)
            VECTOR_PUSH(&seen, real);
        free(path);
        next += length;
    }
    if (seen.count == 0)
        find(findings, "Ruby", VERDICT_WORKS, "none in PATH; only Ruby programs need one");
    VECTOR_EACH(&seen, real)
        free(*real);
    VECTOR_FREE(&seen);
}

static bool libc_has_debug_information(void)
{
    Dl_info library;
    struct elf_file *file =
        dladdr(gnu_get_libc_version(), &library) ? elf_file_open(library.dli_fname) : NULL;
    if (!file)
        return false;
    struct debug_search search = { "", file->build_id, file->path, file };
    struct elf_file *separate = debug_file_find(&search);
    bool has = separate || debug_file_has_dwarf(file);
    elf_file_close(separate);
    elf_file_close(file);
    return has;
}

static void examine_symbols(finding_list *findings)
{
    const char *servers = getenv("DEBUGINFOD_URLS");
    if (servers && *servers)
        find(findings, "debug symbols", VERDICT_WORKS,
             "those that are not installed are asked of %s", servers);
    else if (libc_has_debug_information())
        find(findings, "debug symbols", VERDICT_WORKS,
             "the C library's are installed; for other stripped libraries, install their debug "
             "packages or set DEBUGINFOD_URLS");
    else
        find(findings, "debug symbols", VERDICT_LIMITED,
             "the C library has none, so its inner functions have no names or lines; install "
             "libc6-dbg or glibc-debuginfo, or set DEBUGINFOD_URLS to your distribution's server");
}

finding_list doctor_examine(void)
{
    finding_list findings = { 0 };
    examine_system(&findings);
    examine_clocks(&findings);
    examine_attaching(&findings);
    examine_kernel_frames(&findings);
    examine_counters(&findings);
    examine_rubies(&findings);
    examine_symbols(&findings);
    return findings;
}

void doctor_free(finding_list *findings)
{
    VECTOR_EACH(findings, finding)
        free(finding->text);
    VECTOR_FREE(findings);
}
