#include "tool/sources/doctor.h"
#include "tool/cli/arguments.h"
#include "tool/util/json_writer.h"
#include "tool/util/terminal.h"

enum { SUBJECT_COLUMNS = 14, TITLE_COLUMNS = 24 };

static const struct option_spec options[] = {
    { "json", 0, NULL, "Print JSON" },
    { 0 },
};

static const struct {
    const char *word;
    enum style style;
} verdicts[] = {
    [VERDICT_WORKS] = { "ok", STYLE_GREEN },
    [VERDICT_LIMITED] = { "limited", STYLE_YELLOW },
    [VERDICT_BROKEN] = { "broken", STYLE_RED },
};

static void print_text(const finding_list *findings)
{
    struct terminal terminal = terminal_of(stdout);
    VECTOR_EACH(findings, finding) {
        char *title = memory_format("%-*s %s", SUBJECT_COLUMNS, finding->subject,
                                    verdicts[finding->verdict].word);
        terminal_say_titled(&terminal, verdicts[finding->verdict].style, title, TITLE_COLUMNS,
                            finding->text);
        free(title);
    }
}

static void print_json(const finding_list *findings)
{
    struct buffer json = { 0 };
    json_open_object(&json, NULL);
    json_open_array(&json, "checks");
    VECTOR_EACH(findings, finding) {
        json_open_object(&json, NULL);
        json_add_text(&json, "name", finding->subject);
        json_add_text(&json, "status", verdicts[finding->verdict].word);
        json_add_text(&json, "text", finding->text);
        json_close_object(&json);
    }
    json_close_array(&json);
    json_close_object(&json);
    json_print(&json, stdout);
}

static int run_doctor(const struct arguments *arguments, struct error *error)
{
    finding_list findings = doctor_examine();
    (arguments_has(arguments, "json") ? print_json : print_text)(&findings);
    bool can_record = true;
    VECTOR_EACH(&findings, finding) {
        if (finding->verdict == VERDICT_BROKEN)
            can_record = error_set(error, "chiri record cannot work here: %s", finding->text);
    }
    doctor_free(&findings);
    return can_record ? EXIT_OK : EXIT_FAILED;
}

const struct command doctor_command = {
    .name = "doctor",
    .summary = "Say what works on this machine, and how to fix what does not",
    .usage = "[--json]",
    .description = "Tries each clock and each Ruby in PATH in a short recording, and checks this "
                   "user's permissions, how -p gets an interpreter's frames (by BPF, by stops, or "
                   "not at all), the hardware counters and the debug symbols. It changes "
                   "nothing. Exits with 1 only when chiri record cannot work at all.",
    .options = { options },
    .examples = "chiri doctor",
    .run = run_doctor,
};
