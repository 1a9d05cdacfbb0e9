#include "tool/cli/screen.h"

#define NCURSES_NOMACROS
#include <curses.h>
#include <locale.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "tool/util/memory.h"

enum { ESCAPE_DELAY_MS = 50 };

static SCREEN *screen;
static FILE *keyboard;

bool screen_is_possible(void)
{
    const char *kind = getenv("TERM");
    return isatty(STDOUT_FILENO) && !(kind && strcmp(kind, "dumb") == 0);
}

static void restore_and_die(int number)
{
    screen_suspend();
    raise(number);
}

static void restore_on_crash(void)
{
    static const int faults[] = { SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT };
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        sigaction(faults[i],
                  &(struct sigaction){ .sa_handler = restore_and_die, .sa_flags = SA_RESETHAND },
                  NULL);
}

static void restore_and_exit(void)
{
    screen_suspend();
    fputs("chiri: out of memory; close other programs, or raise ulimit -v\n", stderr);
    _exit(EXIT_FAILURE);
}

int screen_open(void)
{
    /* Standard input may be meant for the program. */
    keyboard = isatty(STDIN_FILENO) ? stdin : fopen("/dev/tty", "re");
    if (!keyboard)
        return -1;
    setlocale(LC_CTYPE, "");
    /* ncurses would put its own handler in the place of stopping. */
    struct sigaction stop;
    sigaction(SIGTSTP, NULL, &stop);
    /* A server often lacks the description of the terminal from which one has logged in. */
    screen = newterm(NULL, stdout, keyboard);
    screen = screen ? screen : newterm("xterm", stdout, keyboard);
    sigaction(SIGTSTP, &stop, NULL);
    if (!screen)
        return -1;
    restore_on_crash();
    memory_on_exhaustion(restore_and_exit);
    cbreak();
    noecho();
    curs_set(0);
    keypad(stdscr, true);
    nodelay(stdscr, true);
    set_escdelay(ESCAPE_DELAY_MS);
    typeahead(-1);
    return fileno(keyboard);
}

void screen_suspend(void)
{
    if (screen && !isendwin())
        endwin();
}

void screen_close(void)
{
    if (!screen)
        return;
    screen_suspend();
    delscreen(screen);
    screen = NULL;
    if (keyboard != stdin)
        fclose(keyboard);
}

void screen_reset(void)
{
    struct winsize size;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row && size.ws_col)
        resizeterm(size.ws_row, size.ws_col);
    /* After SIGSTOP, the shell has set its own modes. */
    reset_prog_mode();
    clearok(curscr, true);
}

int screen_read_key(void)
{
    static const struct {
        int code;
        enum screen_key key;
    } keys[] = {
        { ERR, SCREEN_NO_KEY },          { KEY_ENTER, SCREEN_ENTER },
        { '\r', SCREEN_ENTER },          { KEY_BACKSPACE, SCREEN_BACKSPACE },
        { '\b', SCREEN_BACKSPACE },      { KEY_UP, SCREEN_UP },
        { KEY_DOWN, SCREEN_DOWN },       { KEY_PPAGE, SCREEN_PAGE_UP },
        { KEY_NPAGE, SCREEN_PAGE_DOWN }, { KEY_HOME, SCREEN_HOME },
    };
    int code = wgetch(stdscr);
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        if (code == keys[i].code)
            return keys[i].key;
    }
    return code < KEY_MIN ? code : SCREEN_OTHER_KEY;
}

size_t screen_rows(void)
{
    return (size_t)getmaxy(stdscr);
}

size_t screen_columns(void)
{
    return (size_t)getmaxx(stdscr);
}

void screen_clear(void)
{
    werase(stdscr);
}

/* Rows are drawn downward, so each wipes out what has wrapped into it. */
void screen_put(size_t row, enum screen_style style, const char *text)
{
    static const attr_t attributes[] = { [SCREEN_BOLD] = A_BOLD, [SCREEN_REVERSE] = A_REVERSE };
    if (wmove(stdscr, (int)row, 0) == ERR)
        return;
    wclrtobot(stdscr);
    waddstr(stdscr, text);
    if (wmove(stdscr, (int)row + 1, 0) != ERR)
        wclrtobot(stdscr);
    wmove(stdscr, (int)row, 0);
    wchgat(stdscr, -1, attributes[style], 0, NULL);
}

/* All of it is written again, since the program may have written to /dev/tty. */
void screen_show(void)
{
    redrawwin(stdscr);
    wrefresh(stdscr);
}
