/* An SQL statement without its data, so that its runs share one name and a profile holds nothing of
 * a database's contents. */
#ifndef GEM_SQL_H
#define GEM_SQL_H

#include <stddef.h>

/* They differ in what quotes and comments mean. Where that is in doubt, more is removed. */
enum sql_dialect { SQL_UNKNOWN, SQL_SQLITE, SQL_POSTGRESQL, SQL_MYSQL };

/* From the name of an Active Record adapter. */
enum sql_dialect sql_dialect_of(const char *adapter);

enum { SQL_LONGEST_NAME = 1000 };

/* Every literal and parameter becomes `?`, a list of them becomes one, and comments go. A longer
 * result loses its middle. */
void sql_remove_literals(const char *statement, size_t size, enum sql_dialect dialect,
                         char name[static SQL_LONGEST_NAME + 1]);

#endif
