/* What chiri_error() says. Async-signal-safe. */
#ifndef AGENT_API_FAILURE_H
#define AGENT_API_FAILURE_H

/* Both return `code`. `message` is a literal. */
int failure_set(int code, const char *message);
/* Joins the parts, up to a NULL. Only with the region's lock: the text is one for all threads. */
int failure_join(int code, const char *part, ...) __attribute__((sentinel));
/* The same, for a recording or a spool that could not be made. */
int failure_to_store(int code);

/* strerror(), but free of locks and locales. */
const char *failure_describe(int code);

#endif
