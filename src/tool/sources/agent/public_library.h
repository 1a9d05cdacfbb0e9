/* A program that root starts may change its user before an exec, and the loader then opens the
 * agent as that user. A build under /root or in a private home is out of that user's reach. */
#ifndef TOOL_SOURCES_AGENT_PUBLIC_LIBRARY_H
#define TOOL_SOURCES_AGENT_PUBLIC_LIBRARY_H

/* The path of a copy of `library` that every user can read and only root can write, for the caller
 * to free; or NULL if none is needed or can be made. The copy stays, for processes that outlive
 * chiri, until the command that made it is deleted. */
char *public_library_copy(const char *library);

#endif
