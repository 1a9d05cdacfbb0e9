/* The gem is no part of the tool's library, so its file is compiled here. */
#include <stdint.h>

#include "../../gem/ext/chiri/sql.c" /* NOLINT(bugprone-suspicious-include) */

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    char name[SQL_LONGEST_NAME + 1];
    for (enum sql_dialect dialect = SQL_UNKNOWN; dialect <= SQL_MYSQL; dialect++)
        sql_remove_literals((const char *)bytes, size, dialect, name);
    return 0;
}
