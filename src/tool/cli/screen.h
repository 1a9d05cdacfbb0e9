/* The whole terminal, by way of ncurses. There is one, and it is given back if chiri crashes. */
#ifndef TOOL_CLI_SCREEN_H
#define TOOL_CLI_SCREEN_H

#include "common/base/compiler.h"

/* The others are their characters. */
enum screen_key {
    SCREEN_NO_KEY = -1,
    SCREEN_ENTER = '\n',
    SCREEN_ESCAPE = 27,
    SCREEN_BACKSPACE = 127,
    SCREEN_UP = 256,
    SCREEN_DOWN,
    SCREEN_PAGE_UP,
    SCREEN_PAGE_DOWN,
    SCREEN_HOME,
    SCREEN_OTHER_KEY,
};

enum screen_style { SCREEN_PLAIN, SCREEN_BOLD, SCREEN_REVERSE };

/* Whether standard output is a terminal that can be drawn on. */
bool screen_is_possible(void);

/* The caller has blocked the signals that end, stop or resize. Returns a descriptor that is
 * readable when a key has been pressed, or -1. */
int screen_open(void);
/* Does nothing unless it is open. */
void screen_close(void);

/* Gives the terminal back until the next screen_show(). */
void screen_suspend(void);
/* After SIGWINCH and SIGCONT. */
void screen_reset(void);

/* Does not wait. */
int screen_read_key(void);

size_t screen_rows(void);
size_t screen_columns(void);

void screen_clear(void);
/* `text` is escaped already, and is cut at the screen's edge. */
void screen_put(size_t row, enum screen_style style, const char *text);
void screen_show(void);

#endif
